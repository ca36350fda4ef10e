"""Browser test of the upload page and the crop editor."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.helpers import write_seeded_images


def drop_paths(page, paths):
    """Drop `paths` on the page through the DevTools protocol, since a synthetic event cannot carry a directory."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for event_type in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": event_type, "x": 600, "y": 300, "data": data})


@pytest.mark.browser
def test_dropped_directory_is_uploaded_and_dragged_crop_is_saved(browser, installation, tmp_path):
    names = [f"{directory}/{number}.png" for directory in ("a", "b") for number in range(105)]
    image_directory = write_seeded_images(tmp_path / "faces", names)
    installation.run("score", image_directory / "a", "--model", "untrained-64", "--out", tmp_path / "scores.csv")
    # No analysis worker, which would compute reports that the test does not read.
    installation.serve("web", "scheduler", "default")
    page = sign_in(browser, installation)
    page.get_by_role("link", name="default").click()
    page.get_by_role("link", name="Add images").click()
    page.wait_for_load_state()
    drop_paths(page, [image_directory / "b"])
    expect(page.get_by_role("status")).to_contain_text("105 selected")
    # The second request fails, and the upload resumes from it.
    should_abort = iter([False, True, False, False])
    page.route("**/upload/*", lambda route: route.abort() if next(should_abort) else route.continue_())
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("alert")).to_contain_text("interrupted")
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("link", name="210 images")).to_be_visible()

    page.get_by_role("link", name="See the crops").click()
    page.get_by_role("link", name="Correct the crop of 0.png").click()
    page.get_by_label("Side").fill("32")
    box = page.locator("#canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 4)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] * 3 / 8)
    page.mouse.up()
    expect(page.get_by_alt_text("The cropped image")).to_have_attribute("src", re.compile(r"crop=16,8,32,0$"))
    page.get_by_role("button", name="Save and score again").click()
    expect(page.get_by_role("link", name="Corrected by hand 1")).to_be_visible()
    assert installation.query("SELECT crop FROM images_cropoverride") == [("16,8,32",)]
