"""Requesting reports, and the studies that follow from them. This module imports no sampler and no matplotlib."""

from dataclasses import asdict, replace

from django.db import transaction

from analysis.models import Report, SetSources, sum_revisions
from analysis.options import DEFAULT_PROBE_IMAGES, AnalysisOptions
from analysis.selectors import get_closed_extremes_study, get_default_options, get_outcome, get_outcome_table
from analysis.services.option_validation import validate_options_against_data
from analysis.services.table_import import get_or_create_table_scoring
from analysis.stats.design import select_scored_rows
from analysis.stats.extremes import compute_extreme_size, select_extreme_rows
from annotation.aliases import get_question_key
from annotation.models import RatingSource, Study
from annotation.questions import GROUP_KEYS
from annotation.selectors.labels import LabelSettings
from annotation.services.studies import create_study
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.jobs.models import Job
from faceaudit.jobs.services import create_job, retry_job
from faceaudit.lib.text import format_truncated_list
from faceaudit.tables.models import ImageTable
from scoring.measures.skin import SKIN_KEYS
from scoring.models import Scoring
from scoring.probes.services import check_can_probe

SCORING_INCOMPLETE_MESSAGE = (
    "An image, a crop or the scoring changed before the report read its inputs. "
    "The report restarts once the scoring is complete."
)


def request_report(
    scoring: Scoring,
    table: ImageTable | None,
    source: RatingSource | None,
    options: AnalysisOptions,
    label_settings: LabelSettings | None = None,
    *,
    other: SetSources | None = None,
    inline: bool = False,
) -> Report:
    """Validate the inputs, and create a report and its job.

    `label_settings` defaults to those of `source`. `other` is a second set, whose make-up is compared with that of the
    scored set. With `inline`, the job is not queued: the caller runs it.
    """
    _validate_report_inputs(scoring, table, source)
    _validate_traits(source, options.traits)
    _validate_compared_scorings(scoring, options.scorings)
    if other:
        _validate_other_set(SetSources(scoring.image_set, table, source), other, options)
    if options.probes:
        check_can_probe(scoring, inline=inline)
        # Probes run the model, so this job kind goes to the scoring queue.
        job_kind, job_title = "report_with_probes", "Probes and report"
    else:
        job_kind, job_title = "report", "Report"
    if label_settings is None:
        label_settings = LabelSettings.from_source(source) if source else LabelSettings()
    if not inline:
        validate_options_against_data(scoring, table, source, options, label_settings)
    image_set = scoring.image_set
    extremes_study = get_closed_extremes_study(image_set)
    if extremes_study and extremes_study.extremes and not options.extremes:
        options = replace(options, extremes=len(extremes_study.extremes) // 2)
    with transaction.atomic():
        image_set.reports_show_faces = options.faces
        image_set.save(update_fields=["reports_show_faces"])
        return Report.objects.create(
            scoring=scoring,
            table=table,
            source=source,
            extremes_source=extremes_study,
            other_set=other.image_set if other else None,
            other_table=other.table if other else None,
            other_source=other.source if other else None,
            other_version=other.version if other else "",
            source_revision=sum_revisions(source, extremes_study),
            set_changed=image_set.changed,
            label_settings=asdict(label_settings),
            options=asdict(options),
            job=create_job(image_set.project, job_kind, f"{job_title} on {image_set}", inline=inline),
        )


@transaction.atomic
def request_report_without_scores(
    table: ImageTable | None, source: RatingSource | None, options: AnalysisOptions, *, other: SetSources | None = None
) -> Report:
    """Request a report whose outcomes are columns of `table`, or questions of `source`."""
    owner = table or source
    if owner is None or not options.replaces_outcomes:
        raise InputError("Choose scores to audit, or a table or ratings together with their outcomes or true label.")
    scoring = get_or_create_table_scoring(owner.image_set, table, source.name if source else "")
    return request_report(scoring, table, source, options, other=other)


def request_probes(report: Report, image_count: int = DEFAULT_PROBE_IMAGES) -> Report:
    """Request a new report with the settings of `report`, which first probes a sample of `image_count` images.

    It omits faces if either `report` or the set's newest report does.
    """
    options = AnalysisOptions(**report.options)
    faces = options.faces and get_default_options(report.scoring.image_set).faces
    options = replace(options, probes=image_count, faces=faces)
    settings = LabelSettings(**report.label_settings)
    return request_report(report.scoring, report.table, report.source, options, settings, other=report.other_sources)


def retry_reports_awaiting_scores(image_set: ImageSet) -> None:
    """Requeue each report that failed with `SCORING_INCOMPLETE_MESSAGE`, once its scoring is complete again."""
    reports = Report.objects.filter(
        scoring__image_set=image_set, job__state=Job.State.FAILED, job__error=SCORING_INCOMPLETE_MESSAGE
    )
    for report in reports.select_related("job", "scoring__job", "scoring__image_set"):
        if report.scoring.complete:
            retry_job(report.job, [Job.State.FAILED])


def create_extremes_study(report: Report, study: Study, size: int, outcome_name: str = "") -> Study:
    """Save the unsaved `study` as a study of the `size` highest and the `size` lowest scored images of an outcome.

    A `size` of 0 selects the default size, and an empty `outcome_name` the first outcome.
    """
    scored = select_scored_rows(get_outcome_table(report, get_outcome(report, outcome_name)))
    size = compute_extreme_size(len(scored), size)
    paths = {path for end in ("top", "bottom") for path in select_extreme_rows(scored, end, size).index}
    study.image_set = report.scoring.image_set
    study.extremes = [pk for pk, path in study.image_set.images.values_list("pk", "path") if path in paths]
    return create_study(study)


def _validate_report_inputs(scoring: Scoring, table: ImageTable | None, source: RatingSource | None) -> None:
    if any(row and row.image_set_id != scoring.image_set_id for row in (table, source)):
        raise InputError("The scores, the table and the ratings must belong to the same image set.")
    _validate_source(source)
    if not scoring.complete:
        raise InputError("The images have not all been scored yet.")


def _validate_source(source: RatingSource | None) -> None:
    if source and source.importing:
        raise InputError(f"The ratings “{source}” are still being imported.")
    if source and source.extremes is not None:
        raise InputError(f"The ratings “{source}” cover only the extremes, not the whole image set.")


def _validate_compared_scorings(scoring: Scoring, scoring_ids: list[str]) -> None:
    if not scoring_ids:
        return
    known_ids = [str(pk) for pk in scoring.image_set.scorings.values_list("pk", flat=True)]
    if unknown_ids := [text for text in scoring_ids if text not in known_ids]:
        raise InputError(
            f"The image set has no scoring {format_truncated_list(unknown_ids)}. "
            f"It has {format_truncated_list(known_ids)}."
        )


def _validate_traits(source: RatingSource | None, traits: list[str]) -> None:
    scale_keys = [question.key for question in source.question_list if question.kind == "scale"] if source else []
    for trait in traits:
        if trait not in scale_keys and get_question_key(trait) not in scale_keys:
            raise InputError(
                f"The trait “{trait}” is not a scale in the report's ratings. Their scales are: "
                f"{format_truncated_list(scale_keys) or 'none'}."
            )


def _validate_other_set(audited: SetSources, other: SetSources, options: AnalysisOptions) -> None:
    other_set = other.image_set
    if other_set.project_id != audited.image_set.project_id:
        raise InputError("The other set must be in the same project.")
    if other_set == audited.image_set:
        raise InputError(f"The other set has the same images as the audited set, “{other_set}”.")
    if not other_set.complete:
        raise InputError(f"The images of “{other_set}” are still being imported.")
    if any(row and row.image_set_id != other_set.pk for row in (other.table, other.source)):
        raise InputError("The other set's table and ratings must belong to it.")
    _validate_source(other.source)
    compared_keys = {*map(get_question_key, options.groups or GROUP_KEYS), "skin_tone", *SKIN_KEYS}
    if not compared_keys & _list_label_keys(audited) & _list_label_keys(other):
        raise InputError(
            f"“{audited.image_set}” and “{other_set}” have nothing to compare. Both need the same group or skin tone, "
            "in a table or in ratings, or both need image files."
        )


def _list_label_keys(sources: SetSources) -> set[str]:
    image_set, table, source = sources
    keys = set(SKIN_KEYS) if image_set.has_files else set()
    keys.update(table.columns if table else [])
    keys.update(question.key for question in (source.question_list if source else []))
    return set(map(get_question_key, keys))
