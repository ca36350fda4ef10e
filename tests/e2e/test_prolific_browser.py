"""A Prolific study from draft to payment and withdrawal, in a browser against a running server."""

import re

import pytest
from playwright.sync_api import expect

from faceaudit.server.supervisor import find_free_address
from tests.support.browser import PHONE, complete_consent_and_practice, open_page, sign_in
from tests.support.fake_prolific_server import TOKEN, WEBHOOK_SECRET_PREFIX, FakeProlificServer, Fault
from tests.support.helpers import write_seeded_images
from tests.support.installation import RATER_COMPONENTS, wait_until

pytestmark = pytest.mark.browser


@pytest.fixture
def prolific(installation, tmp_path):
    """A fake Prolific server, and a running installation with an unopened study that needs two raters."""
    with FakeProlificServer() as server:
        server.supports_signed_links = True
        server.sends_webhooks = True
        _, installation.port = find_free_address("127.0.0.1", 0)
        installation.environment |= {
            "FACEAUDIT_PROLIFIC_URL": server.url,
            "FACEAUDIT_PROLIFIC_TOKEN": TOKEN,
            "FACEAUDIT_PUBLIC_URL": f"http://127.0.0.1:{installation.port}",
        }
        image_directory = write_seeded_images(tmp_path / "faces", ["0.png", "1.png"])
        installation.create_study("pilot", image_directory, 2, 2, "--attention-checks", 2)
        installation.query("update annotation_study set state = 'draft'")
        installation.serve(*RATER_COMPONENTS)
        yield server


def open_rater_page(browser, link):
    """Return a phone-sized page that has passed consent and practice."""
    page = open_page(browser, PHONE)
    page.goto(link)
    complete_consent_and_practice(page)
    return page


def choose_answer_key(prompt, *, pass_checks):
    match = re.search(r"please choose (\d)", prompt)
    if match is None:
        return "1"
    correct_answer = int(match[1])
    return str(correct_answer if pass_checks else correct_answer % 7 + 1)


def rate_faces(page, face_count=2, *, pass_checks=True):
    for face_number in range(1, face_count + 1):
        expect(page.get_by_role("heading", name=f"Face {face_number} of 2")).to_be_visible()
        expect(page.locator("#face img")).to_be_visible()
        prompts = page.locator("#questions legend").all_inner_texts()
        page.keyboard.type("".join(choose_answer_key(prompt, pass_checks=pass_checks) for prompt in prompts))
        page.keyboard.press("Enter")


def submit_in_browser(browser, prolific, study_id, *, pass_checks=True):
    submission = prolific.create_submission(study_id)
    page = open_rater_page(browser, prolific.build_link(submission))
    rate_faces(page, pass_checks=pass_checks)
    page.get_by_role("link", name="Return to Prolific").click()
    page.wait_for_url("https://app.prolific.com/**")
    prolific.submit_code(submission, page.url.rpartition("cc=")[2])
    page.close()
    return submission


def click_text(page, text):
    page.locator(".fa-page").get_by_text(text, exact=True).click()


def confirm_on_order_page(page, button_name, *expected_texts):
    """Check the proposal's text, double-click its button, and wait until the order is done."""
    for text in expected_texts:
        expect(page.locator("#order")).to_contain_text(text)
    page.get_by_role("button", name=button_name, exact=True).dblclick()
    expect(page.locator("#order .fa-badge")).to_have_text("Done")
    click_text(page, "Continue")


def get_participant_progress(installation):
    return [progress for (progress,) in installation.query("select progress from annotation_participant order by id")]


def test_prolific_study_with_worker_killed_during_bonus_pays_everything_once(browser, installation, prolific):
    admin_page = sign_in(browser, installation)
    admin_page.goto(f"{installation.url}/admin/study/1/")
    click_text(admin_page, "Run it on Prolific")
    click_text(admin_page, "Create a draft")
    admin_page.get_by_label("Minutes").fill("4")
    admin_page.get_by_label("Reward").fill("0.30")
    click_text(admin_page, "See the cost")
    expect(admin_page.get_by_role("alert")).to_contain_text("£4.50 an hour, under Prolific's minimum")
    admin_page.get_by_label("Reward").fill("0.60")
    click_text(admin_page, "See the cost")
    confirm_on_order_page(admin_page, "Create the draft", "£9.00", "£1.60")
    (study_id,) = prolific.studies

    preview_link = prolific.build_link({"id": "0kpm7ou2w7bq", "participant": "f" * 24, "study_id": study_id})
    preview_page = open_rater_page(browser, preview_link)
    rate_faces(preview_page)
    expect(preview_page.get_by_role("heading", name="All done")).to_be_visible()
    preview_page.close()
    click_text(admin_page, "Publish…")
    confirm_on_order_page(admin_page, "Publish", "2 places for £1.60")
    assert get_participant_progress(installation) == []
    assert prolific.balance == 100_000 - 160

    # Both places are taken and abandoned. Webhook events release the slots well before the next poll.
    for status in ("RETURNED", "TIMED-OUT"):
        submission = prolific.create_submission(study_id)
        page = open_rater_page(browser, prolific.build_link(submission))
        rate_faces(page, face_count=1)
        page.close()
        prolific.set_status(submission["id"], status)
    wait_until(lambda: get_participant_progress(installation) == ["returned", "abandoned"])
    assert set(prolific.delivery_statuses) == {200}

    inattentive = submit_in_browser(browser, prolific, study_id, pass_checks=False)
    first = submit_in_browser(browser, prolific, study_id)
    expect(admin_page.get_by_text("That takes 1 new place")).to_be_visible()
    click_text(admin_page, "Offer more places")
    click_text(admin_page, "See the cost")
    confirm_on_order_page(admin_page, "Recruit again", "Add 1 place for £0.80")
    second = submit_in_browser(browser, prolific, study_id)
    expect(admin_page.locator("#submissions")).to_contain_text("3Awaiting review")

    click_text(admin_page, "Review and pay")
    expect(admin_page.get_by_role("row").nth(1)).to_contain_text("Failed 2 checks")
    admin_page.get_by_label(f"Select {inattentive['participant']}").check()
    click_text(admin_page, "Reject…")
    confirm_on_order_page(admin_page, "Reject", inattentive["participant"], "you failed 2 of its 2 attention checks")
    click_text(admin_page, "Approve the 2 recommended…")
    confirm_on_order_page(admin_page, "Approve", "£1.20", first["participant"], second["participant"])
    assert prolific.rewards_paid == {first["id"]: [60], second["id"]: [60]}
    assert inattentive["status"] == "REJECTED"
    assert installation.query("select state from annotation_study") == [("closed",)]

    # Prolific pays the bonus, and the worker is killed before it receives the response.
    prolific.inject_faults("/pay/", Fault.EXECUTE_THEN_HANG)
    admin_page.get_by_label("Select all").check()
    expect(admin_page.get_by_label(f"Select {second['participant']}")).to_be_checked()
    admin_page.get_by_label("Select all").uncheck()
    admin_page.get_by_label(f"Select {first['participant']}").check()
    admin_page.get_by_label("Bonus for each").fill("0.30")
    click_text(admin_page, "Pay a bonus…")
    click_text(admin_page, "Pay the bonus")
    wait_until(lambda: first["bonus_payments"])
    installation.kill()
    installation.query("update jobs_job set heartbeat = '2000-01-01 00:00:00'")
    installation.serve(*RATER_COMPONENTS)
    wait_until(lambda: installation.query("select 1 from prolific_orderitem where state = 'unknown'"))
    admin_page.reload()
    expect(admin_page.locator("#order .fa-badge")).to_have_text("Outcome unknown")
    expect(admin_page.get_by_text("bonuses so far: £0.30")).to_be_visible()
    click_text(admin_page, "It was paid")
    expect(admin_page.locator("#order .fa-badge")).to_have_text("Done")
    assert first["bonus_payments"] == [30]
    assert prolific.count_requests("/pay/") == 1
    assert TOKEN not in admin_page.content()
    assert WEBHOOK_SECRET_PREFIX not in admin_page.content()

    click_text(admin_page, "Continue")
    admin_page.get_by_role("link", name=first["participant"]).click()
    click_text(admin_page, "Process a withdrawal…")
    click_text(admin_page, "Erase permanently")
    expect(admin_page.get_by_text("A rater: withdrew")).to_be_visible()
    database_bytes = b"".join(path.read_bytes() for path in installation.home.glob("*.sqlite3*"))
    for key in ("id", "participant"):
        assert first[key].encode() not in database_bytes
        assert second[key].encode() in database_bytes
