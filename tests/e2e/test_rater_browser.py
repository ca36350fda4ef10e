"""The rater's page and the review gallery in Chromium, against a running server."""

import json
import re
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    DESKTOP,
    PHONE,
    answer_by_keyboard,
    complete_consent_and_practice,
    find_wcag_violations,
    open_page,
    sign_in,
)
from tests.support.helpers import write_seeded_images
from tests.support.installation import RATER_COMPONENTS, Installation, wait_until
from tests.support.raters import make_prolific_id

pytestmark = pytest.mark.browser
RATER_NUMBERS = count()
CODE_OPTIONS = "--completion-code", "DONE", "--no-consent-code", "NOPE"
SHORT_PHONE = PHONE | {"viewport": {"width": 360, "height": 560}}
# Longer than the interval within which the page discards the second tap of a double tap.
TAP_INTERVAL_MS = 650


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    image_directory = write_seeded_images(directory / "faces", [f"{index}.png" for index in range(12)])
    with Installation(directory / "home") as server:
        server.create_study("plain", image_directory, 100, 4, *CODE_OPTIONS)
        server.run("shell", "-c", "from tests.support.rater_studies import create_studies; create_studies()")
        server.serve(*RATER_COMPONENTS)
        yield server


@pytest.fixture(autouse=True)
def close_pages(browser):
    yield
    for context in browser.contexts:
        context.close()


def open_entry_link(browser, server, slug="plain", device=DESKTOP):
    page = open_page(browser, device)
    page.rater_id = make_prolific_id(f"rater{next(RATER_NUMBERS)}")
    page.goto(f"{server.url}/s/{slug}/?PROLIFIC_PID={page.rater_id}&SESSION_ID={page.rater_id[::-1]}")
    return page


def query_saved_trials(server, page):
    """Return (answers, skip reason) of each stored trial of `page`'s rater, in order."""
    join = "annotation_trial t join annotation_participant p on p.id = t.participant_id"
    rows = server.query(
        f"select answers, skip from {join} where identifier = '{page.rater_id}' and revision order by position"
    )
    return [(json.loads(answers), skip) for answers, skip in rows]


def query_saved_answers(server, page):
    """Return the race or the skip reason of each stored trial of `page`'s rater, in order."""
    return [answers.get("race", skip) for answers, skip in query_saved_trials(server, page)]


def start_practice(page):
    page.locator("#agree").click()
    page.locator("#continue").click()
    expect(page.locator("#next")).to_be_enabled()


def type_answers(page, heading, keys):
    expect_heading(page, heading)
    expect(page.locator("#next")).to_be_enabled()
    page.keyboard.type(keys)


def list_checked_values(page):
    return page.locator("input:checked").evaluate_all("inputs => inputs.map((input) => input.value)")


def tap_twice(page, control):
    """Tap the centre of `control`, and then the same point of the screen."""
    box = control.bounding_box()
    for _ in range(2):
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def expect_heading(page, name):
    expect(page.get_by_role("heading", name=name)).to_be_visible()


def test_session_makes_two_requests_per_trial_and_loads_under_50_kb(browser, server):
    page = open_page(browser)
    responses = []
    page.on("response", lambda response: responses.append(response))
    page.goto(f"{server.url}/s/plain/?PROLIFIC_PID={make_prolific_id('counted')}")
    complete_consent_and_practice(page)
    for trial_number in range(1, 5):
        answer_by_keyboard(page, f"Face {trial_number} of 4")
    expect_heading(page, "All done")
    assert all(response.url.startswith(server.url) for response in responses)
    assert sum("/trials/" in response.url for response in responses) == 2 * 4
    page_size = sum(len(response.body()) for response in responses if "/trials/" not in response.url)
    assert page_size < 50_000
    page.wait_for_url("https://app.prolific.com/submissions/complete?cc=DONE")


def test_answers_while_offline_survive_reload_and_are_sent_later(browser, server):
    page = open_entry_link(browser, server)
    complete_consent_and_practice(page)
    answer_by_keyboard(page, "Face 1 of 4", race=1)
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    page.context.set_offline(True)
    answer_by_keyboard(page, "Face 2 of 4", race=2)
    answer_by_keyboard(page, "Face 3 of 4", race=3)
    page.keyboard.type("45")
    expect(page.get_by_text("No connection")).to_be_visible()
    expect(page.get_by_text("Saving…")).to_be_visible()
    entry_url = page.url
    with pytest.raises(Exception, match="DISCONNECTED"):
        page.reload()
    assert query_saved_answers(server, page) == ["white"]

    page.context.set_offline(False)
    reopened_page = page.context.new_page()
    reopened_page.goto(entry_url)
    expect_heading(reopened_page, "Face 4 of 4")
    expect(reopened_page.locator("input:checked")).to_have_count(2)
    expect(reopened_page.get_by_text("Saved", exact=True)).to_be_visible()
    assert query_saved_answers(server, page) == ["white", "black", "asian"]


def test_completion_code_after_server_restart_and_cookie_loss_appears_once_answers_are_saved(browser, server):
    page = open_entry_link(browser, server)
    complete_consent_and_practice(page)
    expect_heading(page, "Face 1 of 4")
    page.wait_for_load_state("networkidle")
    server.kill()
    page.context.clear_cookies()
    for trial_number in range(1, 5):
        answer_by_keyboard(page, f"Face {trial_number} of 4", race=trial_number)
    expect_heading(page, "Saving your answers")
    assert "DONE" not in page.content()
    server.serve(*RATER_COMPONENTS)
    expect(page.get_by_text("DONE", exact=True)).to_be_visible()
    assert query_saved_answers(server, page) == ["white", "black", "asian", "pacific_islander"]


def test_second_tab_continues_same_session(browser, server):
    first_tab = open_entry_link(browser, server)
    complete_consent_and_practice(first_tab)
    answer_by_keyboard(first_tab, "Face 1 of 4", race=1)
    second_tab = first_tab.context.new_page()
    second_tab.goto(first_tab.url)
    answer_by_keyboard(second_tab, "Face 2 of 4", race=2)
    answer_by_keyboard(first_tab, "Face 3 of 4", race=3)
    wait_until(lambda: query_saved_answers(server, first_tab) == ["white", "black", "asian"])


def test_keyboard_navigation_supports_back_correction_and_write_in(browser, server):
    page = open_entry_link(browser, server)
    expect(page.get_by_role("button", name="I agree")).to_be_enabled()
    for name in ("What to do", "Practice"):
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect_heading(page, name)
    answer_by_keyboard(page, "Practice")
    expect_heading(page, "Face 1 of 4")
    expect(page.locator("input:checked")).to_have_count(0)
    page.keyboard.type("1\n")
    expect(page.get_by_role("group", name="How light or dark").get_by_text("Please answer")).to_be_visible()
    page.keyboard.press("Backspace")
    answer_by_keyboard(page, "Face 1 of 4", race=1)
    expect_heading(page, "Face 2 of 4")
    page.keyboard.press("Backspace")
    expect_heading(page, "Face 1 of 4")
    page.keyboard.type("6Latina 2\n\n")
    expect_heading(page, "Face 2 of 4")
    page.get_by_role("button", name="Instructions").click()
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="No single face").click()
    wait_until(lambda: query_saved_answers(server, page) == ["not_listed", "no_face"])
    assert server.query("""select count(*) from annotation_trial where answers like '%"Latina 2"%'""") == [(1,)]


def test_correction_is_saved_immediately_and_cancelled_skip_keeps_answers(browser, server):
    page = open_entry_link(browser, server)
    complete_consent_and_practice(page)
    type_answers(page, "Face 1 of 4", "6\n441444442\n")
    page.get_by_role("button", name="Back").click()
    expect(page.locator("input:checked")).to_have_count(10)
    page.get_by_role("radio", name="Asian").check()
    # Playwright dismisses the resulting confirm() dialog.
    page.get_by_role("button", name="No single face").click()
    expect_heading(page, "Face 1 of 4")
    page.reload()
    expect_heading(page, "Face 2 of 4")
    wait_until(lambda: query_saved_answers(server, page) == ["asian"])


def test_trial_with_unloaded_image_disables_questions(browser, server):
    page = open_entry_link(browser, server)
    page.route(re.compile("/image"), lambda route: route.abort())
    complete_consent_and_practice(page)
    expect_heading(page, "Face 1 of 4")
    expect(page.get_by_role("radio").first).to_be_disabled()
    page.get_by_role("button", name="did not load").click()
    page.unroute(re.compile("/image"))
    answer_by_keyboard(page, "Face 2 of 4")
    wait_until(lambda: query_saved_answers(server, page) == ["not_loaded", "white"])


def test_image_on_small_phone_stays_in_viewport(browser, server):
    page = open_entry_link(browser, server, device=PHONE)
    complete_consent_and_practice(page)
    expect(page.locator("#face img")).to_be_visible()
    image_box = page.locator("#face img").bounding_box()
    for question in page.get_by_role("group").all():
        expect(question).to_be_in_viewport(ratio=0.99)
        assert question.bounding_box()["y"] >= image_box["y"] + image_box["height"]
        question.get_by_role("radio").first.tap()
        page.wait_for_timeout(TAP_INTERVAL_MS)
        assert page.locator("#face img").bounding_box() == image_box
    assert image_box["width"] > 220
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Clear this answer").tap()
    expect(page.locator("input:checked")).to_have_count(9)
    page.get_by_role("button", name="Next").dblclick()
    expect_heading(page, "Face 2 of 4")
    expect(page.locator("input:checked")).to_have_count(0)


def test_offline_banner_does_not_cover_next_control(browser, server):
    def assert_above_banner(control):
        box = control.bounding_box()
        assert box["y"] + box["height"] <= banner.bounding_box()["y"]
        return control

    page = open_entry_link(browser, server, "everything", PHONE)
    complete_consent_and_practice(page)
    expect(page.locator("#face img")).to_be_visible()
    page.context.set_offline(True)
    page.get_by_role("button", name="No single face").tap()
    page.keyboard.type("1\n")
    banner = page.get_by_text("No connection")
    expect(banner).to_be_in_viewport(ratio=0.99)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert_above_banner(page.get_by_role("button", name="Finish"))

    page = open_entry_link(browser, server, device=PHONE)
    complete_consent_and_practice(page)
    page.wait_for_load_state("networkidle")
    page.context.set_offline(True)
    answer_by_keyboard(page, "Face 1 of 4")
    banner = page.get_by_text("No connection")
    expect(banner).to_be_in_viewport(ratio=0.99)
    for question in page.get_by_role("group").all():
        assert_above_banner(question).get_by_role("radio").first.tap()
        page.wait_for_timeout(TAP_INTERVAL_MS)
    assert_above_banner(page.get_by_role("button", name="Next"))


def test_decline_consent_redirects_with_no_consent_code(browser, server):
    page = open_entry_link(browser, server)
    page.get_by_role("button", name="I do not agree").click()
    page.wait_for_url("https://app.prolific.com/submissions/complete?cc=NOPE")


def test_study_preview_stores_no_rows(browser, server):
    page = sign_in(browser, server)
    count_query = "select (select count(*) from annotation_trial), (select count(*) from annotation_participant)"
    initial_counts = server.query(count_query)
    page.goto(f"{server.url}/admin/study/1/preview/")
    complete_consent_and_practice(page)
    for trial_number in range(1, 5):
        answer_by_keyboard(page, f"Face {trial_number} of 4")
    expect_heading(page, "All done")
    assert server.query(count_query) == initial_counts


def test_review_gallery_supports_keyboard_navigation(browser, server):
    page = sign_in(browser, server)
    page.goto(f"{server.url}/admin/ratings/4/review/")
    expect(page.get_by_role("article", name="0.png", exact=True)).to_be_focused()
    page.keyboard.press("ArrowRight")
    page.keyboard.type("xA drawing\n")
    card = page.get_by_role("article", name="1.png", exact=True)
    expect(card).to_contain_text("Removed by a researcher A drawing")
    expect(card).to_be_focused()
    page.keyboard.type("xMy mistake\n")
    expect(page.locator("#log")).to_contain_text("1.png: restored. My mistake")


@pytest.mark.parametrize("device", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_rater_pages_have_no_wcag_2_2_aa_violations(browser, server, axe_script, device):
    def assert_accessible(page, name):
        expect_heading(page, name)
        assert find_wcag_violations(page, axe_script) == [], name

    page = open_entry_link(browser, server, "everything", device)
    assert_accessible(page, "everything")
    page.get_by_role("button", name="I agree").click()
    assert_accessible(page, "What to do")
    page.get_by_role("button", name="Continue").click()
    assert_accessible(page, "Practice")
    answer_by_keyboard(page, "Practice")
    assert_accessible(page, "Face 1 of 1")
    page.get_by_role("radio", name="Not listed").check()
    page.get_by_role("button", name="Next").click()
    assert_accessible(page, "Face 1 of 1")
    page.context.set_offline(True)
    for question in page.get_by_role("group").all():
        question.get_by_role("radio").first.press("Space")
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.get_by_text("No connection")).to_be_visible()
    assert_accessible(page, "About you")
    page.get_by_role("button", name="Finish").press("Enter")
    expect(page.get_by_text("No connection")).to_be_visible()
    assert_accessible(page, "Saving your answers")
    page.context.set_offline(False)
    page.get_by_role("button", name="Stay on this page").click()
    assert_accessible(page, "All done")
    page.reload()
    assert_accessible(page, "already finished")

    page = open_entry_link(browser, server, "everything", device)
    page.get_by_role("button", name="I do not agree").click()
    assert_accessible(page, "That is fine")
    slot_holder = open_page(browser)
    slot_holder.goto(f"{server.url}/s/tiny/?PROLIFIC_PID=holder&SESSION_ID=holder")
    if slot_holder.get_by_role("button", name="I agree").is_visible():
        slot_holder.get_by_role("button", name="I agree").click()
    expect_heading(slot_holder, "What to do")
    for slug, name in [("tiny", "is full"), ("closed", "has closed"), ("missing", "link is not complete")]:
        assert_accessible(open_entry_link(browser, server, slug, device), name)


def test_double_tap_while_page_scrolls_answers_only_tapped_question(browser, server):
    page = open_entry_link(browser, server, device=SHORT_PHONE)
    complete_consent_and_practice(page)
    expect(page.locator("#next")).to_be_enabled()
    tap_twice(page, page.get_by_role("radio", name="White"))
    assert page.evaluate("scrollY") > 0
    assert list_checked_values(page) == ["white"]
    page.wait_for_timeout(TAP_INTERVAL_MS)
    tap_twice(page, page.get_by_role("group", name="How light or dark").get_by_role("radio", name="3"))
    assert list_checked_values(page) == ["white", "3"]
    expect(page.get_by_role("group", name="How long is")).to_be_focused()


def test_double_tap_on_skip_link_skips_one_face(browser, server):
    page = open_entry_link(browser, server, "between", SHORT_PHONE)
    start_practice(page)
    page.keyboard.type("1\n")
    expect_heading(page, "Face 1 of 2")
    page.wait_for_load_state("networkidle")
    skip_links = page.locator("#skip-buttons button").all()
    assert [link.bounding_box()["height"] >= 44 for link in skip_links] == [True, True]
    tap_twice(page, skip_links[1])
    expect_heading(page, "Face 2 of 2")
    wait_until(lambda: query_saved_answers(server, page) == ["no_face"])


def test_quick_correction_on_neighbouring_button_is_accepted(browser, server):
    page = open_entry_link(browser, server, "types", PHONE)
    start_practice(page)
    for name in ("4", "5"):
        page.get_by_role("group", name="Ten points").get_by_role("radio", name=name).tap()
    assert list_checked_values(page) == ["5"]


def test_keyboard_answers_every_question_type(browser, server):
    page = open_entry_link(browser, server, "types")
    start_practice(page)
    # Keys named like properties of a form or an object are still required.
    page.keyboard.type("2\n")
    expect(page.get_by_role("group", name="Signed").get_by_text("Please answer")).to_be_visible()
    page.keyboard.type("05\n2114\n\n")
    type_answers(page, "Face 1 of 2", "10-3100\n10262nd generation\n-107 freckles\n\n")
    # The 1 of the first question is complete once a 0 cannot follow; that of the swatches once Enter does.
    type_answers(page, "Face 2 of 2", "125")
    page.keyboard.press("ArrowRight")
    page.keyboard.type("\n1\n13-1\n\n\n")
    expect_heading(page, "All done")
    first_answers = {"id": 10, "constructor": -3, "hidden": 100, "monk_skin_tone": 10, "eyes": "brown", "wide": -10}
    second_answers = {"id": 1, "constructor": 2, "hidden": 6, "monk_skin_tone": 1, "eyes": "blue", "wide": -1}
    assert [answers for answers, _ in query_saved_trials(server, page)] == [
        first_answers | {"race": "not_listed", "race_text": "2nd generation", "remark": "7 freckles"},
        second_answers | {"race": "asian"},
    ]


def test_every_question_type_at_360_px_is_accessible_and_answered_by_touch(browser, server, axe_script):
    page = open_entry_link(browser, server, "types", PHONE)
    start_practice(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert find_wcag_violations(page, axe_script) == []
    expect(page.locator(".swatch").nth(5)).to_have_css("background-color", "rgb(160, 126, 86)")
    slider, track = page.get_by_role("slider"), page.locator(".track")
    track.scroll_into_view_if_needed()
    session = page.context.new_cdp_session(page)

    def swipe(x_distance, y_distance):
        box = track.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for step in range(6):
            point = {"x": x + x_distance * step / 5, "y": y + y_distance * step / 5}
            event = {"type": "touchMove" if step else "touchStart", "touchPoints": [point]}
            session.send("Input.dispatchTouchEvent", event)
        page.wait_for_timeout(100)
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    # A thumb scrolls along a slant.
    for x_distance, y_distance in [(0, -30), (50, -90)]:
        track.evaluate("track => track.scrollIntoView({ block: 'end' })")
        swipe(x_distance, y_distance)
        expect(slider).to_have_attribute("aria-valuetext", "No answer yet")
    # The midpoint is also the range input's default, so it would fire no input event of its own.
    track.tap()
    expect(slider).to_have_attribute("aria-valuetext", "50")
    swipe(-170, 0)
    expect(slider).to_have_attribute("aria-valuetext", "0")
    page.get_by_role("group", name="Which colour").get_by_role("radio", name="7").tap()
    assert list_checked_values(page) == ["7"]
    page.get_by_role("radio", name="Not listed").press("Space")
    page.evaluate("scrollTo(0, 0)")
    assert find_wcag_violations(page, axe_script) == []


def test_answer_after_other_tab_finished_is_reported_as_not_saved(browser, server):
    first_tab = open_entry_link(browser, server, "between")
    start_practice(first_tab)
    first_tab.keyboard.type("1\n")
    type_answers(first_tab, "Face 1 of 2", "1\n")
    second_tab = first_tab.context.new_page()
    second_tab.goto(first_tab.url)
    type_answers(second_tab, "Face 2 of 2", "2\n")
    expect_heading(second_tab, "All done")
    first_tab.get_by_role("radio", name="7").click()
    expect_heading(first_tab, "Your last answer was not saved")
    first_tab.get_by_role("button", name="Continue").click()
    expect_heading(first_tab, "already finished")
    # A rater of the between-raters design is asked one question.
    assert [list(answers.values()) for answers, _ in query_saved_trials(server, first_tab)] == [[1], [2]]


def test_direct_link_on_shared_computer_asks_who_is_rating(browser, server):
    page = open_page(browser)
    page.goto(f"{server.url}/s/between/")
    start_practice(page)
    page.keyboard.type("1\n")
    type_answers(page, "Face 1 of 2", "1\n")
    page.reload()
    page.get_by_role("button", name="That was me").click()
    expect_heading(page, "Face 2 of 2")
    page.reload()
    page.get_by_role("button", name="Start as another person").click()
    start_practice(page)
    expect_heading(page, "Practice")


def test_skip_of_face_with_attention_check_asks_check(browser, server):
    page = open_entry_link(browser, server, "everything")
    page.route(re.compile("/image"), lambda route: route.abort())
    complete_consent_and_practice(page)
    page.get_by_role("button", name="did not load").click()
    expect(page.get_by_role("group")).to_have_count(1)
    expected = int(re.search(r"choose (\d)", page.get_by_role("group").inner_text())[1])
    page.keyboard.type(f"{expected}\n")
    expect_heading(page, "About you")
    wait_until(lambda: query_saved_trials(server, page) == [({"attention": expected}, "not_loaded")])


def test_blocked_design_introduces_each_block_and_asks_one_question(browser, server, axe_script):
    page = open_entry_link(browser, server, "blocked", PHONE)
    start_practice(page)
    page.keyboard.type("1\n")
    expected_answers = []
    for block_number in (1, 2):
        expect_heading(page, f"Part {block_number} of 2")
        key = page.locator("#block-prompt").inner_text()[4:-1]
        if block_number == 1:
            assert find_wcag_violations(page, axe_script) == []
        page.get_by_role("button", name="Continue").press("Enter")
        for face_number in (1, 2):
            expect(page.get_by_role("group")).to_have_count(1)
            type_answers(page, f"Face {face_number} of 2", f"{block_number + face_number}\n")
            expected_answers.append({key: block_number + face_number})
    expect_heading(page, "All done")
    assert [answers for answers, _ in query_saved_trials(server, page)] == expected_answers
    assert {key for answers in expected_answers for key in answers} == {"warm", "calm"}


RECORD_EXPOSURES_SCRIPT = """
window.faceChanges = [];
new MutationObserver((records) => {
  for (const { target, addedNodes } of records) {
    if (target.id === "face") faceChanges.push([addedNodes[0]?.tagName, performance.now()]);
  }
}).observe(document, { childList: true, subtree: true });
"""


def test_fixed_exposure_shows_face_once_for_set_time(browser, server):
    page = open_entry_link(browser, server, "timed")
    page.add_init_script(RECORD_EXPOSURES_SCRIPT)
    page.reload()
    start_practice(page)
    page.keyboard.type("11\n")
    expect_heading(page, "Face 1 of 2")
    type_answers(page, "Face 1 of 2", "2")
    (tag, onset), (_, offset) = page.evaluate("faceChanges")[-2:]
    assert tag == "IMG"
    # The upper bound allows for a busy machine.
    assert 200 < offset - onset < 1500
    page.reload()
    type_answers(page, "Face 1 of 2", "")
    expect(page.get_by_text("no longer shown")).to_be_visible()
    assert "IMG" not in [tag for tag, _ in page.evaluate("faceChanges")]
    assert list_checked_values(page) == ["2"]


# The text of every section, including hidden ones, with the attributes that are displayed or read aloud.
PAGE_TEXT_SCRIPT = """() => {
  const main = document.querySelector("main").cloneNode(true);
  main.querySelector("noscript")?.remove();
  const labels = [...main.querySelectorAll("*")].flatMap((node) => [node.ariaLabel, node.placeholder, node.alt]);
  return [document.title, main.textContent, ...labels].join(" ");
}"""
TRANSFER_SIZE_SCRIPT = """performance.getEntries()
  .filter((entry) => entry.encodedBodySize && !entry.name.includes("/trials/"))
  .reduce((total, entry) => total + entry.encodedBodySize, 0)"""


def test_japanese_study_shows_no_english_and_transfers_under_50_kb(browser, server):
    def assert_japanese(heading):
        expect_heading(page, heading)
        assert re.findall("[A-Za-z]+", page.evaluate(PAGE_TEXT_SCRIPT)) == []

    page = open_entry_link(browser, server, "japanese", PHONE)
    start_practice(page)
    assert_japanese("練習")
    assert page.evaluate("[document.documentElement.lang, document.documentElement.scrollWidth]") == ["ja", 360]
    assert page.evaluate(TRANSFER_SIZE_SCRIPT) < 50_000
    page.keyboard.type("344144444" + "25" + "50\n" * 4)
    assert_japanese("顔 1 / 1")
    page.locator("[value=no_face]").press("Enter")
    page.keyboard.type("1\n")
    assert_japanese("あなたについて")
    page.keyboard.type("113\n")
    assert_japanese("すべて終了しました")
    page.reload()
    assert_japanese("完了しています")
    about = server.query(f"select about from annotation_participant where identifier = '{page.rater_id}'")[0][0]
    assert json.loads(about) == {"age": "18-24", "gender": "man", "race": "asian"}


def test_question_editor_with_added_option_row_saves_it(browser, server, axe_script):
    page = sign_in(browser, server)
    [(study_id,)] = server.query("select ratingsource_ptr_id from annotation_study where slug = 'draft'")
    page.goto(f"{server.url}/admin/study/{study_id}/questions/?template=monk")
    page.get_by_text("Add a question").click()
    editor = page.locator(".question-editor").last
    editor.get_by_label("Prompt").fill("Age?")
    editor.get_by_label("Key").fill("age")
    editor.get_by_role("button", name="Add an option").click()
    for number, label in enumerate(["Age <= 25", "Age > 25", "-2"], start=1):
        editor.get_by_label(f"Label of option {number}").fill(label)
    assert find_wcag_violations(page, axe_script) == []
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    [(questions,)] = server.query(f"select questions from annotation_ratingsource where id = {study_id}")
    monk, age = json.loads(questions)
    assert len(monk["colours"]) == 10
    assert age["options"] == [["age_le_25", "Age <= 25"], ["age_gt_25", "Age > 25"], ["-2", "-2"]]
