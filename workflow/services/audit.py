"""Runs a complete audit in the calling process: import, score, and generate the report."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from analysis.models import Report, SetSources
from analysis.options import AnalysisOptions
from analysis.services.reports import request_report
from analysis.services.table_draft import TableDescription
from analysis.services.table_import import get_or_create_table_scoring, import_table_image_names, prepare_table_import
from analysis.services.table_parsing import TableFile
from annotation.group_rules import GroupRule, validate_group_rules
from annotation.importers.parser import RatingsFile
from annotation.models import RatingSource, Study
from annotation.recoding import ValueMap
from annotation.selectors.labels import LabelSettings, resolve_label_settings
from annotation.services.imports import import_ratings
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.images.processing.cropping import WHOLE_IMAGE
from faceaudit.images.services.imports import import_image_names, import_images_from_path
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_inline
from faceaudit.lib.progress import Progress
from faceaudit.lib.text import format_truncated_list
from faceaudit.projects.models import Project
from faceaudit.tables.import_preview import ImportPreview
from faceaudit.tables.models import ImageTable
from faceaudit.tables.path_matching import reject_confusable_names
from faceaudit.tables.path_patterns import PathPattern
from scoring.models import Scoring
from scoring.prepared_model import PreparedModel
from scoring.selectors import find_comparable_outcome
from scoring.services import request_scoring
from workflow.selectors import iterate_studies_of_same_images

MAX_LISTED_COLUMNS = 20

# Takes a model's name and a framing ("" for the model's default), and registers and loads the model.
type ModelLoader = Callable[[str, str], PreparedModel]


@dataclass(frozen=True, kw_only=True)
class SetRequest:
    """The parsed files of one image set, with its labels."""

    # A directory or a ZIP file. Without it, the images are known only by their names in `table_file`.
    images_path: Path | None = None
    in_place: bool = False
    table_file: TableFile | None = None
    path_patterns: Sequence[PathPattern] = ()
    table_description: TableDescription = field(default_factory=TableDescription)
    # Without it, the ratings come from the newest complete study of the same images, if there is one.
    ratings_file: RatingsFile | None = None
    # These override the label settings of the rating source.
    threshold: str | None = None
    min_answers: int | None = None
    value_map: ValueMap = field(default_factory=dict)
    filter_question: str | None = None
    group_rules: Sequence[GroupRule] = ()
    # The values of the patterns' fields that are read as missing.
    missing_values: Sequence[str] = ()

    def get_label_settings(self, source: RatingSource | None = None) -> LabelSettings:
        return resolve_label_settings(
            source,
            threshold=self.threshold,
            min_answers=self.min_answers,
            value_map=self.value_map,
            filter_question=self.filter_question,
            group_rules=self.group_rules,
        )


@dataclass(frozen=True, kw_only=True)
class AuditRequest(SetRequest):
    """The parsed inputs of an audit. The constructor raises InputError for an invalid combination."""

    # Without it, the scores come from `table_file`, or `analysis_options` names the outcomes.
    model_name: str | None = None
    comparison_model_names: Sequence[str] = ()
    framing: str = ""
    # A second set, whose make-up is compared with the audited set's.
    other_set: SetRequest | None = None
    analysis_options: AnalysisOptions = field(default_factory=AnalysisOptions)

    def __post_init__(self) -> None:
        if self.model_name and (self.table_description.score_name or self.table_description.higher_means):
            raise InputError(
                "--score-name and --higher-means describe a table's scores, so they cannot be used with --model."
            )
        if self.model_name and not self.images_path:
            raise InputError("--model needs --images to score.")
        if self.comparison_model_names and not self.images_path:
            raise InputError("--compare-model needs --images to score.")
        if self.analysis_options.probes and not self.model_name:
            raise InputError("--probes scores the images again, so it needs --images and --model.")
        options = self.analysis_options
        if not self.model_name and not (options.outcomes or options.prediction):
            self._check_table_has_scores()
        if not (self.images_path or self.table_file or self.ratings_file):
            raise InputError("There is nothing to audit. Give --images, --table or --ratings.")
        self._check_scales_are_unambiguous()
        self.get_label_settings()

    def _check_table_has_scores(self) -> None:
        if self.table_file is None:
            raise InputError("There are no scores to audit. Give --images and --model, or a --table with scores.")
        rows = self.table_file.rows
        if "score" not in rows or rows["score"].isna().all():
            raise InputError(
                f"{self.table_file.name} has no scores. Name their column with --column score=HEADER or "
                "--outcome HEADER, or give "
                f"--images and --model. Its columns are {format_truncated_list(rows, MAX_LISTED_COLUMNS)}."
            )

    def _check_scales_are_unambiguous(self) -> None:
        if self.table_file is None or self.ratings_file is None:
            return
        rescaled_columns = set(self.table_file.scale_ranges) & set(self.table_file.rows)
        ambiguous_keys = rescaled_columns & set(self.ratings_file.answers["question"])
        if ambiguous_keys:
            raise InputError(
                f"Both files have {format_truncated_list(ambiguous_keys)}, so it is not clear which of them --scale "
                "applies to."
            )


class AuditObserver:
    """Receives the progress and intermediate results of `run_audit`. This base class ignores them."""

    def track_progress(self, title: str) -> AbstractContextManager[Callable[[Progress], None]]:
        """Return a context manager that spans one long step, and yields the callback for that step's progress."""
        return nullcontext(lambda progress: None)

    def handle_images_imported(self, image_set: ImageSet, images_path: Path) -> None:
        pass

    def handle_ratings_imported(self, ratings_file: RatingsFile, source: RatingSource) -> None:
        pass

    def handle_study_found(self, study: Study, *, is_used: bool) -> None:
        """Called for a study of the same images. It is not used if it is incomplete."""

    def handle_table_imported(self, table: ImageTable, preview: ImportPreview) -> None:
        pass

    def handle_images_scored(self, scoring: Scoring) -> None:
        pass

    def handle_report_started(self, image_set: ImageSet, options: AnalysisOptions) -> None:
        pass


def run_audit(
    project: Project, request: AuditRequest, load_model: ModelLoader, observer: AuditObserver | None = None
) -> Report:
    """Import and score the inputs of `request` in `project`, and return the finished report.

    Every job runs in this process. Images, ratings and scores that the project already has are reused, so a repeated
    call resumes an interrupted one. `load_model` is the caller's, since it may have to ask for a licence's acceptance.
    """
    observer = observer or AuditObserver()
    # Models are loaded first, so that an invalid one fails before any image is read.
    model = load_model(request.model_name, request.framing) if request.model_name else None
    comparison_framing = _get_comparison_framing(request, model)
    comparison_models = [load_model(name, comparison_framing) for name in request.comparison_model_names]

    image_set, table, source = _import_labels(_import_images(project, request, observer), request, observer)
    if not (model or table or source):
        raise InputError("--outcome names a column or a rated question, but these images have no table or ratings.")
    other = _import_other_set(project, request.other_set, observer) if request.other_set else None

    if model:
        scoring = _score_images(image_set, model, observer)
    else:
        scoring = get_or_create_table_scoring(image_set, table, source.name if source else "")
    for comparison_model in comparison_models:
        _check_scorings_comparable(scoring, _score_images(image_set, comparison_model, observer))

    observer.handle_report_started(image_set, request.analysis_options)
    label_settings = request.get_label_settings(source)
    report = request_report(scoring, table, source, request.analysis_options, label_settings, other=other, inline=True)
    _run_job(report.job, observer)
    report.refresh_from_db()
    return report


def _get_comparison_framing(request: AuditRequest, model: PreparedModel | None) -> str:
    """Return the audited model's crop, so that only the model differs, or "" for each model's default framing."""
    if request.framing:
        return request.framing
    if model and model.framing != WHOLE_IMAGE:
        return model.framing
    return ""


def _import_other_set(project: Project, request: SetRequest, observer: AuditObserver) -> SetSources:
    # Without files, two sets may have the same image names, so the content of the file tells them apart.
    if request.images_path:
        image_set = _import_images(project, request, observer)
    elif table_file := request.table_file:
        image_set = import_image_names(project, table_file.name, table_file.rows["image"], table_file.sha256)
    else:
        assert request.ratings_file is not None
        image_set = _import_rated_image_names(project, request.ratings_file, request.ratings_file.sha256)
    return _import_labels(image_set, request, observer)


def _import_rated_image_names(project: Project, file: RatingsFile, content_digest: str = "") -> ImageSet:
    image_names = file.answers["image"].unique()
    reject_confusable_names(image_names, file.name)
    return import_image_names(project, file.name, image_names, content_digest)


def _import_labels(image_set: ImageSet, request: SetRequest, observer: AuditObserver) -> SetSources:
    source = _import_or_find_ratings(image_set, request, observer)
    if source:
        # A study may belong to another image set with the same files.
        image_set = source.image_set
    return SetSources(image_set, _import_table(image_set, request, observer), source)


def _import_images(project: Project, request: SetRequest, observer: AuditObserver) -> ImageSet:
    if request.images_path is None and request.table_file:
        return import_table_image_names(project, request.table_file)
    if request.images_path is None:
        assert request.ratings_file is not None
        return _import_rated_image_names(project, request.ratings_file)
    with observer.track_progress("Reading images") as on_progress:
        image_set = import_images_from_path(project, request.images_path, on_progress, in_place=request.in_place)
    observer.handle_images_imported(image_set, request.images_path)
    return image_set


def _import_or_find_ratings(image_set: ImageSet, request: SetRequest, observer: AuditObserver) -> RatingSource | None:
    if request.ratings_file:
        source = import_ratings(image_set, request.ratings_file, request.get_label_settings(), inline=True)
        observer.handle_ratings_imported(request.ratings_file, source)
        return source
    for study in iterate_studies_of_same_images(image_set):
        is_complete = study.complete
        observer.handle_study_found(study, is_used=is_complete)
        if is_complete:
            validate_group_rules(request.group_rules, study.question_list)
            return study
    if request.group_rules:
        raise InputError("--highest and --cut derive groups from ratings. Give --ratings, or close the images' study.")
    return None


def _import_table(image_set: ImageSet, request: SetRequest, observer: AuditObserver) -> ImageTable | None:
    if not request.table_file and not request.path_patterns:
        return None
    prepared_import = prepare_table_import(
        image_set,
        request.table_file,
        request.path_patterns,
        request.get_label_settings().merges,
        request.table_description,
        missing_values=request.missing_values,
        inline=True,
    )
    preview = prepared_import.build_preview()
    table = prepared_import.store()
    observer.handle_table_imported(table, preview)
    return table


def _score_images(image_set: ImageSet, model: PreparedModel, observer: AuditObserver) -> Scoring:
    scoring = request_scoring(image_set, model.checkpoint, model.options, model.framing, inline=True)
    assert scoring.job is not None
    _run_job(scoring.job, observer)
    scoring.refresh_from_db()
    observer.handle_images_scored(scoring)
    return scoring


def _check_scorings_comparable(scoring: Scoring, other_scoring: Scoring) -> None:
    if not any(find_comparable_outcome(scoring, outcome, other_scoring) for outcome in scoring.description.outcomes):
        raise InputError(f"--compare-model {other_scoring.checkpoint} has no outcome in common with {scoring}.")


def _run_job(job: Job, observer: AuditObserver) -> None:
    with observer.track_progress(job.title) as on_progress:
        run_job_inline(job, on_progress)
