"""Crawls the researcher's pages of the stored backup, checking for console errors and WCAG violations."""

import itertools
import re
from html import unescape
from urllib.parse import urljoin, urlsplit

import pytest

from tests.support.browser import find_wcag_violations, sign_in
from tests.support.stored_backups import LATEST_BACKUP


def is_admin_page(response):
    """Return False for a download, an image or a report."""
    assert response.ok, response.url
    return "content-disposition" not in response.headers and b"faceaudit/icon.svg" in response.body()


def crawl_admin_pages(page, base_url):
    """Follow links from the current page, and yield (route, URL) for the first admin page of each route.

    A route is a URL's path with 1 in place of every number.
    """
    pending_urls = [page.url]
    visited_urls, page_routes, file_routes = set(), set(), set()
    while pending_urls:
        url = pending_urls.pop()
        route = re.sub(r"\d+", "1", urlsplit(url).path)
        # Filters and orderings lead to no new page, but a project's other image sets do.
        canonical_url = re.sub(r"\?(?!set=).*", "", url)
        if canonical_url in visited_urls or route in file_routes:
            continue
        visited_urls.add(canonical_url)
        response = page.request.get(url)
        if not is_admin_page(response):
            file_routes.add(route)
            continue
        links = [urljoin(response.url, unescape(link)) for link in re.findall('<a [^>]*href="(.*?)"', response.text())]
        pending_urls += [link for link in links if link.startswith(base_url)]
        if route not in page_routes:
            page_routes.add(route)
            yield route, url


@pytest.mark.browser
def test_every_linked_page_has_no_console_errors_or_wcag_violations(browser, installation, axe_script):
    installation.run("restore", LATEST_BACKUP)
    installation.password = "for this test alone"
    code = f"user = User.objects.get(username='admin'); user.set_password({installation.password!r}); user.save()"
    installation.run("shell", "--command", code)
    installation.serve("web")
    page = sign_in(browser, installation)
    problems = []

    def record_console_error(message):
        # Violations of the Content Security Policy are among these.
        if message.type == "error":
            problems.append((page.url, message.text))

    page.on("console", record_console_error)
    page.on("pageerror", lambda error: problems.append((page.url, error.message)))
    color_schemes = itertools.cycle(["dark", "light"])
    checked_routes = set()
    for (route, url), color_scheme in zip(crawl_admin_pages(page, installation.url), color_schemes, strict=False):
        checked_routes.add(route)
        page.goto(url)
        if route == "/api/docs/":
            page.get_by_text("/api/projects/", exact=True).first.click()
        else:
            page.emulate_media(color_scheme=color_scheme)
            violations = find_wcag_violations(page, axe_script, iframes=False, preload=False)
            problems += [(url, *violation) for violation in violations]
    assert problems == []
    assert checked_routes >= {
        "/api/docs/",
        "/admin/image/1/crop/",
        "/admin/rater/1/",
        "/admin/study/1/prolific/submissions/",
    }

    # The mapping editor has controls only once it has a file.
    page.goto(f"{installation.url}/admin/set/1/table/")
    page.set_viewport_size({"width": 360, "height": 640})
    table = {"name": "t.csv", "mimeType": "text/csv", "buffer": b"image,Eth\na.png,whte\n"}
    page.get_by_label("File", exact=True).set_input_files(table)
    page.get_by_role("button", name="Preview").click()
    page.get_by_label("Eth", exact=True).select_option("race")
    page.get_by_role("button", name="Preview").click()
    page.get_by_label("“whte” in Eth").select_option(label="White")
    assert find_wcag_violations(page, axe_script) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.goto(installation.url)
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url(re.compile("/admin/login/"))
