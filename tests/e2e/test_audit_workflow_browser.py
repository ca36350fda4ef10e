"""A complete audit through the researcher's and raters' pages, on a real server with workers."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    answer_by_keyboard,
    complete_consent_and_practice,
    create_project_with_images,
    open_page,
    sign_in,
)
from tests.support.helpers import build_zip, encode_image, make_seeded_image


@pytest.mark.browser
def test_audit_through_pages_from_upload_produces_report_and_downloads(browser, installation, tmp_path):
    (tmp_path / "faces.zip").write_bytes(
        build_zip({f"{number}.png": encode_image(make_seeded_image(number)) for number in range(8)})
    )
    installation.serve()
    admin_page = sign_in(browser, installation)
    create_project_with_images(admin_page, "Pilot", tmp_path / "faces.zip")
    admin_page.get_by_role("link", name="Create a study").click()
    fields = {"name": "Faces", "slug": "faces", "consent": "Do you agree?", "completion_code": "DONE7"}
    for name, value in fields.items():
        admin_page.locator(f"#id_{name}").fill(value)
    admin_page.get_by_role("button", name="Create the study").click()
    admin_page.get_by_role("button", name="Open the study").click()
    expect(admin_page.get_by_role("button", name="Close the study")).to_be_visible()
    study_link = admin_page.locator("#link").inner_text()

    for number, (race, scale) in enumerate([(2, 3), (2, 4), (1, 7)]):
        rater_page = open_page(browser)
        rater_page.goto(re.sub(r"\{\{%\w+%\}\}", f"{number:024x}", study_link))
        complete_consent_and_practice(rater_page)
        for position in range(1, 9):
            answer_by_keyboard(rater_page, f"Face {position} of 8", race, scale)
        rater_page.get_by_role("link", name="Return to Prolific").click()
        rater_page.wait_for_url("https://app.prolific.com/submissions/complete?cc=DONE7")
    expect(admin_page.get_by_text("24 of 48")).to_be_visible()
    admin_page.get_by_role("button", name="Close the study").click()

    admin_page.get_by_role("link", name="Pilot").click()
    admin_page.get_by_role("link", name="Score the images").click()
    admin_page.locator("[name=model]").select_option("untrained-64")
    admin_page.get_by_role("button", name="Start scoring").click()
    admin_page.get_by_role("link", name="Open the report").click(timeout=180_000)
    report_frame = admin_page.frame_locator("iframe")
    expect(report_frame.get_by_text("Untrained model.")).to_be_visible()
    expect(report_frame.get_by_role("row", name="In the analyses of groups and ratings 8")).to_be_visible()
    expect(report_frame.get_by_role("img", name="Posterior density")).to_be_visible()

    admin_page.get_by_role("link", name="Pilot").click()
    files = {}
    for name in ("kept labels", "scores"):
        with admin_page.expect_download() as download:
            admin_page.get_by_role("link", name=f"Download {name}").click()
        files[name] = pd.read_csv(download.value.path())
    assert files["kept labels"][["race", "votes", "answers"]].to_numpy().tolist() == [["black", 2, 3]] * 8
    assert list(files["kept labels"]["skin_tone"]) == pytest.approx([14 / 3] * 8)
    assert files["scores"]["score"][0] == pytest.approx(-0.6455189, abs=1e-4)
