"""Playwright helpers that the browser tests share."""

import shutil

from playwright.sync_api import expect

BROWSER_EXECUTABLES = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM_PATH = next(filter(None, map(shutil.which, BROWSER_EXECUTABLES)), None)
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}


def open_page(browser, device=DESKTOP):
    context = browser.new_context(**device)
    context.route("https://app.prolific.com/**", lambda route: route.fulfill(body="Prolific"))
    return context.new_page()


def sign_in(browser, installation):
    page = open_page(browser)
    page.goto(installation.url)
    page.get_by_label("Username").fill("admin")
    page.locator("[name=password]").fill(installation.password)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{installation.url}/admin/projects/project/")
    return page


def find_wcag_violations(page, axe_script, **options):
    """Return (rule ID, HTML of the offending elements) for each violation of WCAG 2.2 AA that axe-core finds."""
    page.evaluate(axe_script)
    tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
    result = page.evaluate("options => axe.run(options)", {"runOnly": tags} | options)
    assert len(result["passes"]) > 3
    return [(violation["id"], [node["html"] for node in violation["nodes"]]) for violation in result["violations"]]


def answer_by_keyboard(page, heading, race=1, scale=4):
    """Wait for the trial titled `heading`, type race, the eight other required answers and gender, and press Enter."""
    expect(page.get_by_role("heading", name=heading, exact=True)).to_be_visible()
    expect(page.locator("#face img")).to_be_visible()
    page.keyboard.type(f"{race}{scale}{scale}1{str(scale) * 5}2\n")


def complete_consent_and_practice(page):
    page.get_by_role("button", name="I agree").click()
    page.get_by_role("button", name="Continue").click()
    answer_by_keyboard(page, "Practice")


def create_project_with_images(page, name, files):
    page.get_by_role("link", name="Create your first project").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("link", name="Upload images").click()
    page.get_by_label("Choose files").set_input_files(files)
    page.get_by_role("button", name="Upload").click()
