"""Previewing and storing a parsed ratings file."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import batched
from typing import IO

import pandas as pd

from annotation.agreement.rule import resolve_filter_key
from annotation.group_rules import describe_group_rule, parse_group_rules
from annotation.imported_trials import AnswersByTrial, group_answers_by_trial, is_counted_trial
from annotation.importers.face_mapping import read_face_mapping
from annotation.importers.label_checks import validate_label_settings, validate_value_map_keys
from annotation.importers.options import HeaderRules
from annotation.importers.parser import RatingsFile, read_ratings
from annotation.models import Decision, Participant, RatingSource, Trial
from annotation.recoding import ScaleRanges, ValueMap
from annotation.selectors.inherited_decisions import InheritedDecisions, get_inherited_decisions
from annotation.selectors.labels import LabelSettings, resolve_label_settings
from faceaudit.images.models import ImageSet
from faceaudit.lib.db import insert_rows
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.projects.signals import send_project_changed
from faceaudit.tables.import_preview import ImportPreview, PreparedImport
from faceaudit.tables.input_files import TableSource
from faceaudit.tables.read_options import DEFAULT_READ_OPTIONS, ReadOptions
from faceaudit.tables.selectors import match_image_ids

TRIALS_PER_COMMIT = 2000
MAX_LISTED_QUESTIONS = 20
MAX_SOURCE_NAME_LENGTH = 255
NO_GROUP_WARNING = (
    "These ratings give no groups to compare. Derive groups from the scales' means, or add a table that has groups."
)
PSEUDONYM_PATTERN = re.compile(r"rater-[0-9a-f]+")


def prepare_ratings_import(
    image_set: ImageSet,
    file: TableSource,
    columns: HeaderRules,
    values: ValueMap,
    scales: ScaleRanges,
    faces: IO[bytes] | None = None,
    *,
    read_options: ReadOptions = DEFAULT_READ_OPTIONS,
    votes: HeaderRules | None = None,
    sliders: ScaleRanges | None = None,
    rater_attributes: Sequence[str] = (),
    highest: Sequence[str] = (),
    cuts: Sequence[str] = (),
    threshold: str | None = None,
    min_answers: int | None = None,
    filter_question: str | None = None,
) -> PreparedImport:
    """Parse and check an uploaded ratings file without storing it. The parameters are named after the API's fields."""
    settings = resolve_label_settings(
        None,
        threshold=threshold,
        min_answers=min_answers,
        value_map=values,
        filter_question=filter_question,
        group_rules=parse_group_rules(highest, cuts),
    )
    ratings_file = read_ratings(
        file,
        columns,
        values,
        scale_ranges=scales,
        slider_ranges=sliders or {},
        vote_columns=votes or {},
        attribute_headers=rater_attributes,
        face_mapping=read_face_mapping(faces) if faces else {},
        read_options=read_options,
    )
    validate_value_map_keys(ratings_file, values, settings.group_rules)
    validate_label_settings(ratings_file, settings.min_answers, settings.filter_question, settings.group_rules)
    return PreparedImport(
        partial(_build_preview, image_set, ratings_file, settings),
        partial(import_ratings, image_set, ratings_file, settings),
        ratings_file.recodable_values.copy,
    )


def import_ratings(
    image_set: ImageSet, file: RatingsFile, settings: LabelSettings, *, inline: bool = False
) -> RatingSource:
    """Store `file` as the newest ratings of `image_set`. If the newest has the same fingerprint, return that instead.

    `inline` is for a command that requests its own report, if any: it suppresses `project_changed`.
    """
    fingerprint = compute_fingerprint([file.sha256, file.parse_options, asdict(settings), image_set.images.count()])
    source = image_set.rating_sources.filter(importing=False).order_by("pk").last()
    # The image count is unchanged after one image is removed and another is added.
    if (
        source is None
        or source.fingerprint != fingerprint
        or image_set.images.filter(created__gt=source.created).exists()
    ):
        source = _create_source(image_set, file, settings, fingerprint)
    if not inline:
        send_project_changed(image_set.project)
    return source


def describe_import(image_set: ImageSet, file: RatingsFile, settings: LabelSettings) -> list[str]:
    """Return sentences on the raters and images that are left out, and on how the labels are computed."""
    notes = get_inherited_decisions(image_set, file).format_notes()
    if excluded_raters := _find_marked_raters(file.answers):
        notes.append(f"Excluded, as {file.name} marks them: {format_count(len(excluded_raters), 'rater')}.")
    if resolve_filter_key(settings.filter_question, file.questions) is None:
        answer_count = format_count(settings.min_answers, "answer")
        notes.append(f"The agreement filter uses no question, so an image is kept if it has {answer_count}.")
    return notes + [describe_group_rule(rule) for rule in settings.group_rules]


def _find_marked_raters(answers: pd.DataFrame) -> list[str]:
    """Return the raters with no included answer."""
    if answers["included"].all():
        return []
    has_included_answer = answers["included"].groupby(answers["rater"], sort=False).any()
    return [str(rater) for rater in has_included_answer.index[~has_included_answer] if rater]


def _build_preview(image_set: ImageSet, file: RatingsFile, settings: LabelSettings) -> ImportPreview:
    image_names = file.answers["image"]
    image_ids, unmatched_names = match_image_ids(image_set, image_names, file.name)
    answers = file.answers.loc[image_ids.index].dropna(subset="value")
    summary = format_count(len(answers), "answer")
    if rater_count := answers["rater"][answers["rater"] != ""].nunique():
        summary += f" by {format_count(rater_count, 'rater')}"
    question_keys = format_truncated_list(answers["question"].unique(), MAX_LISTED_QUESTIONS)
    has_choices = any(question.kind == "choice" and question.key in file.answered_keys for question in file.questions)
    has_groups = has_choices or bool(settings.group_rules) or image_set.tables.exists()
    return ImportPreview.from_matches(
        image_set,
        image_names,
        image_ids,
        summary=f"{summary}, on {question_keys or 'nothing'}.",
        notes=[*file.mapping.notes, *describe_import(image_set, file, settings)],
        mapping={column.header: column.format_role() if column.role else "" for column in file.mapping.columns},
        table_mapping=file.mapping,
        warnings=[] if has_groups else [NO_GROUP_WARNING],
        unmatched=unmatched_names,
    )


def _create_source(image_set: ImageSet, file: RatingsFile, settings: LabelSettings, fingerprint: str) -> RatingSource:
    """Write in many short transactions, so that raters in an open study do not wait for the database lock.

    The source is hidden by `importing` until the last write, and is deleted if a write fails.
    """
    image_ids, unmatched_names = match_image_ids(image_set, file.answers["image"], file.name)
    inherited = get_inherited_decisions(image_set, file)
    answers = file.answers.assign(image=image_ids)
    answers = answers[~answers["rater"].isin(list(inherited.withdrawn_raters))].dropna(subset=["image", "value"])
    # A rater is excluded as a whole, so that including them later restores their answers.
    marked_raters = _find_marked_raters(file.answers)
    if marked_raters:
        answers = answers.assign(included=answers["included"] | answers["rater"].isin(marked_raters))
    answers_by_trial = group_answers_by_trial(answers.astype({"image": int}))
    exclusion_reasons = dict.fromkeys(marked_raters, "Marked as not included in the file.") | {
        identifier: _format_inherited_reason(reason) for identifier, reason in inherited.excluded_raters.items()
    }
    removed_image_ids = set(image_ids[file.answers.loc[image_ids.index, "removed"]])
    source = RatingSource(
        image_set=image_set,
        name=file.name[:MAX_SOURCE_NAME_LENGTH],
        questions=[asdict(question) for question in file.questions],
        simulated=file.simulated,
        sha256=file.sha256,
        fingerprint=fingerprint,
        unmatched=unmatched_names,
        importing=True,
        raters_are_row_numbers=file.raters_are_row_numbers,
        **asdict(settings),
    )
    source.full_clean()
    source.save()
    try:
        identifiers = [identifier for identifier in answers["rater"].unique() if identifier]
        participant_ids = _create_participants(source, identifiers, exclusion_reasons, file.rater_attributes)
        _create_trials(source, answers_by_trial, participant_ids)
        _create_decisions(source, removed_image_ids, inherited, exclusion_reasons, participant_ids)
        source.importing = False
        source.save(update_fields=["importing"])
    except BaseException:
        source.delete()
        raise
    return source


def _create_participants(
    source: RatingSource,
    identifiers: list[str],
    excluded_raters: Collection[str],
    attributes_by_rater: Mapping[str, dict[str, str]],
) -> dict[str, int]:
    """Return the new participants' IDs by identifier."""
    # An identifier may be a worker ID, so exports use a pseudonym, unless the file has faceaudit's pseudonyms already.
    are_pseudonyms = all(map(PSEUDONYM_PATTERN.fullmatch, identifiers))
    inclusion = Participant.Inclusion
    participants = Participant.objects.bulk_create(
        Participant(
            source=source,
            identifier=identifier,
            pseudonym=identifier if are_pseudonyms else f"rater-{number}",
            progress=Participant.Progress.FINISHED,
            inclusion=inclusion.EXCLUDED if identifier in excluded_raters else inclusion.INCLUDED,
            attributes=attributes_by_rater.get(identifier, {}),
        )
        for number, identifier in enumerate(identifiers, 1)
    )
    return {participant.identifier: participant.pk for participant in participants}


def _create_trials(source: RatingSource, answers_by_trial: AnswersByTrial, participant_ids: Mapping[str, int]) -> None:
    rows = (
        (participant_ids.get(rater), image_id, position, is_counted_trial(rater, is_included, repeat_index), answers)
        for position, ((image_id, rater, is_included, repeat_index), answers) in enumerate(answers_by_trial.items())
    )
    for batch in batched(rows, TRIALS_PER_COMMIT):
        insert_rows(Trial, ["participant", "image", "position", "counts", "answers"], batch, source=source, revision=0)


def _create_decisions(
    source: RatingSource,
    removed_image_ids: Collection[int],
    inherited: InheritedDecisions,
    exclusion_reasons: Mapping[str, str],
    participant_ids: Mapping[str, int],
) -> None:
    """Log what the file marks, and the inherited decisions. None has a user, so none is inherited."""
    decisions = [
        Decision(source=source, image_id=pk, action=Decision.REMOVED, reason=f"Marked as removed in {source.name}.")
        for pk in removed_image_ids
    ]
    decisions += [
        Decision(source=source, image_id=pk, action=Decision.REMOVED, reason=_format_inherited_reason(reason))
        for pk, reason in inherited.removed_images.items()
    ]
    decisions += [
        Decision(
            source=source,
            participant_id=participant_ids[identifier],
            action=Participant.Inclusion.EXCLUDED,
            reason=reason,
        )
        for identifier, reason in exclusion_reasons.items()
        if identifier in participant_ids
    ]
    Decision.objects.bulk_create(decisions)


def _format_inherited_reason(reason: str) -> str:
    return f"Inherited from earlier ratings: {reason}"
