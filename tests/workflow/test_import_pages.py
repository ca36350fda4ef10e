"""Previewing and importing tables and ratings through the admin."""

import os

import pytest
from django.contrib.auth.models import User

from annotation.models import Participant, Trial
from annotation.selectors.labels import get_current_labels
from annotation.services.decisions import record_image_decision, record_rater_decision
from annotation.services.withdrawal import withdraw_participant
from faceaudit.tables.staged_uploads import delete_expired_uploads
from tests.support.imports import ImportPageDriver, preview_and_confirm_import


def test_import_pages_preview_table_and_ratings_before_storing(owner_client, image_set, settings):
    table = "Face;race\n0;Asain\n77.png;white\n"
    ImportPageDriver(owner_client, "upload_table", image_set).preview(table)
    page = ImportPageDriver(owner_client, "upload_table", image_set)
    assert "Found 1 unknown value" in page.preview(table)
    assert "<td>0</td><td>0.png</td>" in page.preview(choices={"Face": "Image name", "“Asain” in race": "Asian"})
    assert not image_set.tables.exists()
    assert "matched no image: 77.png" in page.confirm()
    ratings = "image,question,value\n" + "0,race,Asian\n1,race,Black\n" * 3
    for _ in range(2):
        assert "<b>2</b>Kept" in list(preview_and_confirm_import(owner_client, "upload_ratings", image_set, ratings))[1]
    assert image_set.rating_sources.count() == 1
    # Only the abandoned file is still staged, until it expires.
    (staged_path,) = settings.MEDIA_ROOT.glob("projects/*/staged/*")
    os.utime(staged_path, (0, 0))
    delete_expired_uploads()
    assert not staged_path.exists()


def test_table_import_with_rules_changed_after_preview_previews_again(owner_client, image_set):
    page = ImportPageDriver(owner_client, "upload_table", image_set)
    page.preview("image,a\n0.png,3")
    assert "Read as <b>score</b>" in page.confirm(choices={"a": "Score"})
    assert not image_set.tables.exists()


def test_table_import_of_earlier_table_makes_it_newest(owner_client, image_set):
    for race in ("white", "black", "white", "white"):
        list(preview_and_confirm_import(owner_client, "upload_table", image_set, f"image,race\n0.png,{race}"))
    assert (image_set.newest_table.rows.get().cells, image_set.tables.count()) == (["white"], 3)


def test_ratings_import_inherits_decisions_and_withdrawals(owner_client, image_set):
    rows = "image,rater,race\n" + "".join(
        f"{image_name},worker{index},Asian\n" for image_name in "01" for index in range(5)
    )
    list(preview_and_confirm_import(owner_client, "upload_ratings", image_set, rows))
    first_source = image_set.rating_sources.get()
    user = User.objects.get()
    record_image_decision(first_source, image_set.images.get(path="0.png"), remove=True, reason="A cat", user=user)
    record_rater_decision(first_source.participants.get(identifier="worker0"), "excluded", "Too fast", user)
    withdraw_participant(first_source, "worker1", user)
    for extra_row in ("2,worker2,Asian\n", "3,worker2,Asian\n"):
        preview, _ = preview_and_confirm_import(owner_client, "upload_ratings", image_set, rows + extra_row)
        assert "1 removed image, 1 excluded rater" in preview
        newest_source = image_set.rating_sources.latest("pk")
        labels = get_current_labels(newest_source)
        assert (labels["status"]["0.png"], labels["answers"]["1.png"]) == ("removed", 3)
        assert not newest_source.participants.filter(identifier="worker1").exists()


@pytest.mark.parametrize(("rater", "remaining_count"), [("worker0", 0), ("row 2", 1)])
def test_withdrawal_reaches_earlier_imports_only_for_stable_identifier(owner_client, image_set, rater, remaining_count):
    for race in ("Asian", "Black"):
        list(
            preview_and_confirm_import(
                owner_client, "upload_ratings", image_set, f"image,rater,race\n0,{rater},{race}\n", min_answers=1
            )
        )
    withdraw_participant(image_set.rating_sources.latest("pk"), rater, User.objects.get())
    assert Participant.objects.count() == Trial.objects.count() == remaining_count
