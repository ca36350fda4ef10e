"""Exports of a rating source: its ratings, labels and raters with their codebooks, and its kept images."""

import posixpath
from collections.abc import Iterator
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from annotation.agreement.rule import LABEL_STATUSES
from annotation.models import Participant, RatingSource, Trial
from annotation.questions import ATTENTION_KEY, DEMOGRAPHIC_QUESTIONS, SKIP_KEY, Question
from annotation.selectors.labels import get_current_labels
from annotation.selectors.rater_matching import get_distinct_participants
from annotation.selectors.ratings import IS_INCLUDED_TRIAL, get_answered_trials, get_included_ratings
from faceaudit.exceptions import InputError
from faceaudit.images.originals import read_original
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.streaming import stream_zip
from faceaudit.tables.exports import EXPORT_FORMATS, IMAGE_COLUMN, SIMULATED_COLUMN, Column, Export

TRIALS_PER_CHUNK = 10_000
KEPT_IMAGES_FILE_NAME = "kept-images.zip"

PSEUDONYM_COLUMN = Column(
    "text", "A pseudonym, the same in the ratings and the raters. Empty if an imported file named nobody."
)
IDENTIFIER_COLUMN = Column("text", "The rater's Prolific ID, or their name in an imported file.")
ANSWER_COLUMNS = {
    "image": IMAGE_COLUMN,
    "rater": PSEUDONYM_COLUMN,
    "question": Column("text", "The question's key. Each is described below."),
    "value": Column("mixed", "The answer: a number, an option's code or text."),
    "included": Column("flag", "Whether the answer counts towards the labels."),
    "ms": Column("integer", "Milliseconds spent on the trial, over all the questions that it asked."),
}
LABEL_COLUMNS = {
    "image": IMAGE_COLUMN,
    "status": Column("text", "The agreement filter's result for the image.", "; ".join(LABEL_STATUSES)),
    "votes": Column("integer", "The number of votes for the most chosen answer to the filter's question."),
    "answers": Column("integer", "The number of included answers."),
    "plurality": Column("text", "The most chosen answer to the filter's question, by default race. Empty for a tie."),
    "race_plurality": Column("text", "The most chosen race, whether or not it reached the threshold. Empty for a tie."),
    "simulated": SIMULATED_COLUMN,
}
RATER_COLUMNS = {
    "rater": PSEUDONYM_COLUMN,
    "identifier": IDENTIFIER_COLUMN,
    "submission": Column("text", "The ID of their submission on Prolific."),
    "progress": Column("text", "The state of their session.", "; ".join(Participant.Progress.values)),
    "inclusion": Column("text", "Whether their answers count.", "; ".join(Participant.Inclusion.values)),
    "payment": Column("text", "The decision on their payment.", "; ".join(Participant.Payment.values)),
    "consented": Column("text", "When they consented, in UTC."),
    "finished": Column("text", "When they finished, in UTC."),
    "consent_version": Column("text", "A digest of the consent text that they read."),
    "failed_checks": Column("integer", "The number of attention checks that they failed."),
    "median_ms": Column("number", "Their median time on a face, in milliseconds."),
    "repeat_difference": Column(
        "number", "The mean change between two trials of the same face, as a fraction of the scale."
    ),
    "flags": Column("text", "Signs of inattention, separated by semicolons."),
    "simulated": SIMULATED_COLUMN,
}
# What precedes a question's prompt in the labels' codebook, by kind. Text questions have no label.
LABEL_DESCRIPTION_PREFIXES = {
    "scale": "The raters' mean answer to:",
    "choice": "The raters' consensus, if they had one, on:",
}


class NoImageFilesError(InputError):
    """The image set has only image names."""


def build_question_column(question: Question, description_prefix: str = "") -> Column:
    """Return the codebook entry for `question`: its prompt, and its scale's endpoints or its options."""
    description = " ".join(filter(None, [description_prefix, question.prompt, question.help]))
    if question.kind == "scale":
        endpoints = [(question.low, question.low_label), (question.high, question.high_label)]
        endpoint_texts = [f"{value} ({label})" if label else str(value) for value, label in endpoints]
        return Column("number", description, " to ".join(endpoint_texts))
    return Column("text", description, "; ".join(f"{code} = {label}" for code, label in question.options))


def build_label_columns(questions: list[Question]) -> dict[str, Column]:
    question_columns = {
        question.key: build_question_column(question, LABEL_DESCRIPTION_PREFIXES[question.kind])
        for question in questions
        if question.kind in LABEL_DESCRIPTION_PREFIXES
    }
    return question_columns | LABEL_COLUMNS


def build_labels_export(source: RatingSource, labels: pd.DataFrame | None = None, *, kept_only: bool = False) -> Export:
    """Export a row per image. `labels` is indexed by image path, and defaults to the current labels of `source`."""
    if labels is None:
        labels = get_current_labels(source)
    if kept_only:
        labels = labels[labels["status"] == "kept"]
    rows = _add_simulated_column(source, labels.reset_index())
    return Export.from_dataframe("labels", rows, build_label_columns(source.question_list))


def build_ratings_export(source: RatingSource, *, identify: bool = False) -> Export:
    """Export every stored answer in the long layout. With `identify`, `rater` is the identifier, not the pseudonym.

    A pooled source has only the answers that count, without their times.
    """
    removed_paths = list(source.get_removal_reasons())
    columns = dict(ANSWER_COLUMNS)
    rater_field = "participant__pseudonym"
    if identify:
        columns["rater"] = IDENTIFIER_COLUMN
        rater_field = "participant__identifier"
    if removed_paths:
        columns["removed"] = Column("flag", "The image was removed in the review.")
    if source.simulated:
        columns["simulated"] = SIMULATED_COLUMN
    entries = {f"question = {key}": entry for key, entry in _describe_answer_keys(source).items()}
    if source.pooled:
        return Export("ratings", columns, lambda: _load_pooled_answers(source, removed_paths, identify), entries)
    trials = get_answered_trials(source).annotate(included=IS_INCLUDED_TRIAL).order_by("pk")
    trial_rows = trials.values_list("pk", "image__path", rater_field, "answers", "skip", "included", "ms")

    def load_chunks() -> Iterator[pd.DataFrame]:
        # Keyset pagination, so that a slow download holds no database cursor open.
        last_id = 0
        while batch := list(trial_rows.filter(pk__gt=last_id)[:TRIALS_PER_CHUNK]):
            last_id = batch[-1][0]
            answer_rows = [
                (image, rater, question_key, value, bool(is_included), duration_ms)
                for _, image, rater, answers, skip_reason, is_included, duration_ms in batch
                for question_key, value in (answers | {SKIP_KEY: skip_reason} if skip_reason else answers).items()
            ]
            chunk = pd.DataFrame(answer_rows, columns=list(ANSWER_COLUMNS), dtype=object)
            yield _add_simulated_column(source, chunk.assign(removed=chunk["image"].isin(removed_paths)))

    return Export("ratings", columns, load_chunks, entries)


def _describe_answer_keys(source: RatingSource) -> dict[str, Column]:
    entries = {question.key: build_question_column(question) for question in source.question_list}
    entries[ATTENTION_KEY] = Column("number", "An attention check, which said which scale point to choose.")
    entries[SKIP_KEY] = Column("text", "Why the face was not rated.", "; ".join(Trial.Skip.values))
    return entries


def _load_pooled_answers(source: RatingSource, removed_paths: list[str], identify: bool) -> Iterator[pd.DataFrame]:
    ratings = get_included_ratings(source)
    rater_names = {
        participant.pk: participant.identifier if identify else _get_pseudonym(source, participant)
        for participant in get_distinct_participants(source)
    }
    for start in range(0, len(ratings), TRIALS_PER_CHUNK):
        answer_rows = [
            (image, rater_names.get(rater), key, _restore_integer(value), True, None)
            for image, rater, *values in ratings[start : start + TRIALS_PER_CHUNK].itertuples(index=False)
            for key, value in zip(ratings.columns[2:], values, strict=True)
            if pd.notna(value)
        ]
        chunk = pd.DataFrame(answer_rows, columns=list(ANSWER_COLUMNS), dtype=object)
        yield _add_simulated_column(source, chunk.assign(removed=chunk["image"].isin(removed_paths)))


def _restore_integer(value: Any) -> Any:
    """A data frame holds a scale's points as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _get_pseudonym(source: RatingSource, participant: Participant) -> str:
    """The members of a pooled source may use one pseudonym for different people."""
    return f"rater-{participant.pk}" if source.pooled else participant.pseudonym


def build_raters_export(source: RatingSource, *, identify: bool = False) -> Export:
    """Export a row per participant. `identify` adds the columns `identifier` and `submission`."""
    participants = get_distinct_participants(source).select_related("consent").order_by("pk")
    rows = [_serialize_participant(source, participant, identify=identify) for participant in participants]
    demographic_columns = {
        f"own_{question.key}": build_question_column(question, "Their own answer to:")
        for question in DEMOGRAPHIC_QUESTIONS
    }
    demographic_columns["own_race_text"] = Column("text", "What they wrote beside Not listed.")
    raters = pd.DataFrame(rows, columns=None if rows else ["rater"], dtype=object).astype(object)
    for name in raters.columns[raters.columns.str.startswith("attribute_")]:
        demographic_columns[name] = Column("text", "A column about raters in the imported file.")
    return Export.from_dataframe("raters", _add_simulated_column(source, raters), RATER_COLUMNS | demographic_columns)


def stream_kept_images_zip(source: RatingSource) -> Iterator[bytes]:
    """Return the chunks of a ZIP file with the kept images' original files under images/, and their labels.

    Raise `NoImageFilesError` at once, not on iteration, if the set has no files.
    """
    image_set = source.image_set
    if not image_set.has_files:
        raise NoImageFilesError(f"{image_set} has the names of images, but no files.")
    labels_export = build_labels_export(source, kept_only=True)
    sha256_by_path = dict(image_set.images.values_list("path", "sha256"))
    paths = [path for chunk in labels_export.iter_chunks() for path in chunk["image"]]

    def iter_members() -> Iterator[tuple[str, bytes]]:
        for format_name in ("csv", "codebook"):
            yield f"labels{EXPORT_FORMATS[format_name].suffix}", labels_export.to_bytes(format_name)
        contents = map_concurrently(lambda path: read_original(image_set.project_id, sha256_by_path[path]), paths)
        for path, content in zip(paths, contents, strict=True):
            yield _build_member_name(path), content

    return stream_zip(iter_members())


def _add_simulated_column(source: RatingSource, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(simulated=True) if source.simulated else rows


def _serialize_participant(source: RatingSource, participant: Participant, *, identify: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"rater": _get_pseudonym(source, participant)}
    if identify:
        row |= {"identifier": participant.identifier, "submission": participant.submission_id}
    return row | {
        "progress": participant.progress,
        "inclusion": participant.inclusion,
        "payment": participant.payment,
        "consented": _format_timestamp(participant.consented),
        "finished": _format_timestamp(participant.finished),
        "consent_version": participant.consent.version if participant.consent else None,
        **participant.quality,
        "flags": "; ".join(participant.flags),
        **{f"own_{key}": value for key, value in participant.about.items()},
        **{f"attribute_{name}": value for name, value in participant.attributes.items()},
    }


def _format_timestamp(timestamp: datetime | None) -> str | None:
    return timestamp.isoformat(" ", "seconds") if timestamp else None


def _build_member_name(path: str) -> str:
    """Neutralize ".." and backslashes: `path` may come from an uploaded archive, and must stay under images/."""
    parts = PurePosixPath(path.replace("\\", "_")).parts
    return posixpath.join("images", *("__" if part == ".." else part for part in parts))
