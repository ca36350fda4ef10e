"""The report job: measure and probe the images, analyse each outcome, and store the files."""

from collections.abc import Iterator

from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.report.analyses import analyse_outcomes
from analysis.report.files import build_files
from analysis.report.summary import build_summary
from analysis.snapshot import load_audit_table, load_report_inputs, open_report_snapshot
from analysis.stats.bayesian.compilation import start_compiling
from analysis.stats.design import (
    get_nonempty_columns,
    prepare_analysis_table,
    select_kept_rows,
    select_scored_rows,
)
from analysis.stats.dose_response import select_probe_sample
from faceaudit.jobs.models import Job
from faceaudit.lib.progress import Progress
from faceaudit.lib.storage import delete_directory, write_bytes
from scoring.measures.services import measure_colours, measure_skins
from scoring.models import ProbeRun
from scoring.probes.services import request_probe_run
from scoring.selectors import list_measured_colour_keys

# Fewer image files are measured too quickly for a compilation to run beside that, and may be too few for a regression.
MIN_IMAGES_FOR_EARLY_COMPILATION = 50


def run_report_job(job: Job) -> Iterator[Progress]:
    report = job.report
    if report.is_finished:
        return
    image_set = report.scoring.image_set
    if image_set.has_files and image_set.images.count() >= MIN_IMAGES_FOR_EARLY_COMPILATION:
        # Image files always give the colour model its predictors.
        start_compiling(["colour"])
    yield from _measure_and_probe_images(report)

    # From here on nothing is stored until the end, so the job cannot be split into chunks.
    step_count = len(report.scoring.description.outcomes) + 2
    yield Progress(0, step_count, "Joining scores and labels", resumable=False)
    inputs = load_report_inputs(report)
    # The options can select other outcomes than the scoring's.
    step_count = len(inputs.description.outcomes) + 2
    yield Progress(1, step_count, "Analysing", resumable=False)
    analyses = []
    for analysis in analyse_outcomes(inputs):
        analyses.append(analysis)
        yield Progress(1 + len(analyses), step_count, "Analysing", resumable=False)
    yield Progress(step_count - 1, step_count, "Drawing the figures", resumable=False)
    summary = build_summary(inputs, analyses)
    files = build_files(inputs, analyses, summary)
    # The runner closes a handler at a yield if its job was cancelled or taken over, so only one run stores files.
    yield Progress(step_count - 1, step_count, "Storing the files", resumable=False)
    # An interrupted run may have stored files from another snapshot.
    delete_directory(report.storage_directory)
    for name, content in (files.published | files.web).items():
        write_bytes(report.get_storage_name(name), content)
    report.summary = summary
    report.files = list(files.published)
    report.save(update_fields=["summary", "files", "set_changed"])
    yield Progress(step_count, step_count, "Done")


def _measure_and_probe_images(report: Report) -> Iterator[Progress]:
    """Do the work that reads image files. Results are stored as they are computed, so a stopped job resumes."""
    scoring = report.scoring
    # The probe run is saved after the measurements, so a report that has one needs no more of them.
    if report.probe_run is None:
        options = AnalysisOptions(**report.options)
        if list_measured_colour_keys(scoring):
            yield from measure_colours(scoring.image_set)
        yield from measure_skins(scoring.image_set, options.skin_images)
        if report.other_set:
            yield from measure_skins(report.other_set, options.skin_images)
        if options.probes:
            report.probe_run = _request_probe_sample(report, options)
        else:
            report.probe_run = scoring.probe_runs.filter(scorer=scoring.scorer_id, finished=True).order_by("pk").last()
        report.save(update_fields=["probe_run"])
    if report.probe_run and not report.probe_run.finished:
        # This imports torch, which only probes need.
        from scoring.probes.runner import score_probes

        yield from score_probes(report.probe_run)


def _request_probe_sample(report: Report, options: AnalysisOptions) -> ProbeRun:
    """Sample the images that the agreement filter kept or, if it kept none, all scored images."""
    with open_report_snapshot(report):
        rows = load_audit_table(report).rows
    table, design = prepare_analysis_table(rows, options)
    scored = select_scored_rows(table)
    candidates = select_kept_rows(scored)
    if candidates.empty:
        candidates = scored
    factors = get_nonempty_columns(candidates, design.factors)
    sample_paths = select_probe_sample(candidates, factors, options.probes, options.seed)
    strata = [key for key in factors if candidates[key].nunique() > 1]
    return request_probe_run(report.scoring, rows.loc[sample_paths], scored["luminance"].mean(), options.seed, strata)
