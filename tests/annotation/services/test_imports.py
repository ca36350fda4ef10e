import hashlib
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import connection

from annotation.importers.parser import read_ratings
from annotation.models import Decision, RatingSource
from annotation.selectors.labels import LabelSettings
from annotation.services.decisions import record_image_decision, record_rater_decision
from annotation.services.imports import import_ratings
from annotation.services.withdrawal import withdraw_participant
from faceaudit.exceptions import InputError
from faceaudit.images.services.imports import import_image_names
from faceaudit.lib.hashing import compute_fingerprint
from tests.support.helpers import make_named_file

NAMED_RATERS = "rater,x,y\nann,{0},{0}\nrow boat,{0},{0}\n"
UNNAMED_RATERS = "x,y\n{0},{0}\n{0},{0}\n"
# What an export with identifiers writes for UNNAMED_RATERS.
EXPORTED_ROW_RATERS = "rater,x,y\nrow 2,{0},{0}\nrow 3,{0},{0}\n"


@pytest.fixture
def image_set(project):
    return import_image_names(project, "faces", ["x", "y"])


@pytest.fixture
def user(db):
    return User.objects.create(username="reviewer")


def import_text(image_set, text, **options):
    return import_ratings(image_set, read_ratings(make_named_file(text), {}, {}), LabelSettings(), **options)


def get_inclusions(source):
    return list(source.participants.order_by("pk").values_list("inclusion", flat=True))


def test_import_ratings_of_file_stored_by_version_0_1_reads_it_again(image_set):
    text = NAMED_RATERS.format("White")
    settings = {"threshold": "2/3", "min_answers": 3, "merges": {}}
    inputs = [hashlib.sha256(text.encode()).hexdigest(), [{}, {}, {}], settings, 2]
    old_source = import_text(image_set, text)
    RatingSource.objects.update(fingerprint=compute_fingerprint(inputs))
    new_source = import_text(image_set, text)
    assert old_source != new_source == import_text(image_set, text)


@pytest.mark.parametrize(("inline", "expected_count"), [(False, 1), (True, 0)])
def test_import_ratings_unless_inline_sends_project_changed(
    image_set, django_capture_on_commit_callbacks, inline, expected_count
):
    with django_capture_on_commit_callbacks() as callbacks:
        import_text(image_set, NAMED_RATERS.format("White"), inline=inline)
    assert len(callbacks) == expected_count


def test_import_ratings_after_removal_inherits_it_until_restored(image_set, user):
    image = image_set.images.get(path="x")
    source = import_text(image_set, NAMED_RATERS.format("White"))
    record_image_decision(source, image, remove=True, reason="A cat", user=user)
    # As version 0.1.0 stored an inherited removal.
    source = import_text(image_set, NAMED_RATERS.format("Black"))
    source.decisions.update(reason="As before: A cat")
    source = import_text(image_set, NAMED_RATERS.format("Asian"))
    assert source.get_removal_reasons() == {"x": "Inherited from earlier ratings: A cat"}
    record_image_decision(source, image, remove=False, reason="A person", user=user)
    assert import_text(image_set, NAMED_RATERS.format("White")).get_removal_reasons() == {}


def test_import_ratings_after_removal_marked_in_file_does_not_inherit_it(image_set):
    assert list(import_text(image_set, "image,race,removed\nx,White,true\n").get_removal_reasons()) == ["x"]
    assert not import_text(image_set, "image,race\nx,White\n").decisions.exists()


@pytest.mark.parametrize(
    ("template", "expected_inclusions"),
    [(NAMED_RATERS, ["excluded"]), (UNNAMED_RATERS, ["included"] * 2), (EXPORTED_ROW_RATERS, ["included"] * 2)],
)
def test_import_ratings_after_exclusion_and_withdrawal_inherits_only_for_named_raters(
    image_set, user, template, expected_inclusions
):
    source = import_text(image_set, template.format("White"))
    first_rater, second_rater = source.participants.order_by("pk")
    withdraw_participant(source, first_rater.identifier, user)
    record_rater_decision(second_rater, "excluded", "Inattentive", user)
    assert get_inclusions(import_text(image_set, template.format("Black"))) == expected_inclusions


def test_record_image_decision_with_image_of_other_set_raises(project, image_set, user):
    source = import_text(image_set, NAMED_RATERS.format("White"))
    other_image = import_image_names(project, "others", ["z"]).images.get()
    with pytest.raises(InputError, match="another set"):
        record_image_decision(source, other_image, remove=True, reason="A cat", user=user)
    assert not Decision.objects.exists()


def test_migration_with_stored_row_identifiers_marks_only_those_sources(image_set):
    for template in (NAMED_RATERS, UNNAMED_RATERS, "image,race\nx,{0}\n"):
        import_text(image_set, template.format("White"))
    RatingSource.objects.update(raters_are_row_numbers=False)
    migration = import_module("annotation.migrations.0004_raters_are_row_numbers")
    migration.mark_row_number_sources(apps, SimpleNamespace(connection=connection))
    assert [source.raters_are_row_numbers for source in RatingSource.objects.order_by("pk")] == [False, True, False]
