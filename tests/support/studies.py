"""Builders for studies with few questions, and raters who go through the slot services without HTTP requests."""

from dataclasses import asdict

from annotation.importers.parser import read_ratings
from annotation.models import Participant, Study, Trial
from annotation.questions import RACE_QUESTION, Question
from annotation.selectors.labels import LabelSettings
from annotation.services import slots
from annotation.services.assignment import assign_trials
from annotation.services.imports import import_ratings
from faceaudit.images.models import Image, ImageSet
from tests.support.helpers import make_named_file
from tests.support.raters import make_study

MOOD_QUESTION = Question(
    "mood", "choice", "Their mood?", options=[["happy", "Happy"], ["sad", "Sad"], ["calm", "Calm"]]
)
WARMTH_QUESTION = Question("warmth", "scale", "How warm?", low_label="Cold", high_label="Warm")


def make_custom_study(image_set, questions=(RACE_QUESTION,), **overrides):
    return make_study(image_set, questions=[asdict(question) for question in questions], **overrides)


def make_named_images(project, image_count):
    """Return a complete image set whose images 0.png, 1.png... have distinct hashes and no stored files."""
    image_set = ImageSet.objects.create(project=project, name="names", complete=True)
    Image.objects.bulk_create(
        Image(image_set=image_set, path=f"{index}.png", sha256=f"{index:064x}") for index in range(image_count)
    )
    return image_set


def start_rater(study, identifier, **fields):
    """Return a participant who holds the slots of their new trials."""
    with slots.lock_study(study.pk) as locked_study:
        participant = study.participants.create(
            identifier=identifier, pseudonym=f"p-{identifier}", progress="declined", **fields
        )
        assign_trials(locked_study, participant)
        participant.progress = Participant.Progress.RATING
        slots.save_participant(locked_study, participant)
    return participant


def finish_rater(participant, get_answers):
    """`get_answers` maps a trial to its answers, or to a reason to skip it."""
    trials = list(participant.trials.select_related("image").order_by("position"))
    for trial in trials:
        result = get_answers(trial)
        trial.answers, trial.skip = ({}, result) if isinstance(result, str) else (result, "")
        trial.revision = 1
    Trial.objects.bulk_update(trials, ["answers", "skip", "revision"])
    with slots.lock_study(participant.source_id) as study:
        participant.progress, participant.inclusion = Participant.Progress.FINISHED, Participant.Inclusion.INCLUDED
        slots.save_participant(study, participant)
        study.increment_revision()
        slots.close_if_complete(study)
    return participant


def add_rater(study, identifier, answers, **fields):
    """Add a finished rater who gives `answers` in every trial."""
    return finish_rater(start_rater(study, identifier, **fields), lambda trial: answers)


def reload_study(study):
    return Study.objects.get(pk=study.pk)


def import_ratings_text(image_set, text, name="ratings.csv", columns=None, **settings):
    return import_ratings(
        image_set, read_ratings(make_named_file(text, name), columns or {}, {}), LabelSettings(**settings), inline=True
    )
