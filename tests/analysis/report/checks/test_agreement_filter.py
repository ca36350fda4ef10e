"""The report's account of the filter, for a question other than race and for early stopping."""

import pytest

from analysis.options import AnalysisOptions
from analysis.report.checks.agreement_filter import check_agreement_filter
from analysis.report.checks.base import CheckContext
from analysis.report.checks.power_analysis import check_power
from analysis.report.methods_text import build_methods_text
from analysis.services.reports import request_report
from analysis.services.table_import import read_image_table
from analysis.snapshot import load_report_inputs
from analysis.stats.pipeline import analyse_outcome
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from annotation.selectors.labels import LabelSettings
from annotation.services.pooling import pool_sources
from tests.support.helpers import make_named_file
from tests.support.image_tables import import_table
from tests.support.studies import (
    MOOD_QUESTION,
    finish_rater,
    import_ratings_text,
    make_custom_study,
    make_named_images,
    start_rater,
)

IMAGE_COUNT = 40


@pytest.fixture
def scored_set(project):
    image_set = make_named_images(project, IMAGE_COUNT)
    rows = "".join(f"{index}.png,{index % 7 + index / 100}\n" for index in range(IMAGE_COUNT))
    import_table(image_set, read_image_table(make_named_file("image,score\n" + rows), {}, {}))
    return image_set


def get_answers(image_index, rater_index):
    """Raters agree on gender, and on mood except for the first 5 images."""
    mood_index = rater_index % 3 if image_index < 5 else image_index % 2
    return {"gender": ["man", "woman"][image_index % 2], "mood": MOOD_QUESTION.values[mood_index]}


def analyse_source(source, settings=None):
    """Return (check context, methods paragraph)."""
    scoring = source.image_set.scorings.get()
    report = request_report(scoring, scoring.table, source, AnalysisOptions(), settings, inline=True)
    inputs = load_report_inputs(report)
    outcomes = inputs.description.outcomes
    results = analyse_outcome(inputs.audit.rows, inputs.options, outcomes[0], outcomes, inputs.audit.label_sources)
    return CheckContext(inputs, results), build_methods_text([results], inputs.provenance, {}, [[]])


def test_report_of_pooled_imports_names_filter_question_and_not_race(scored_set):
    sources = []
    for name, raters in [("us.csv", range(3)), ("jp.csv", range(3, 6))]:
        rows = [
            ",".join([f"{image}.png", f"r{rater}", *get_answers(image, rater).values()])
            for image in range(IMAGE_COUNT)
            for rater in raters
        ]
        sources.append(
            import_ratings_text(
                scored_set, "\n".join(["image,rater,gender,mood", *rows]), name, {"mood": "mood", "gender": "gender"}
            )
        )
    pooled = pool_sources(sources, filter_question="mood")
    context, methods = analyse_source(pooled)
    check = check_agreement_filter(context)
    assert "removed 5 of 40 images (12%) for low agreement about mood" in check.summary
    assert list(check.tables["filter"]["by"].unique()) == ["mood", "gender", "answers"]
    assert "We pooled the ratings of “us.csv” and “jp.csv”." in methods
    assert "by 6 raters in all" in methods and "2/3 of which agreed on mood" in methods
    assert "race" not in " ".join([methods, check.summary, *(part for part in check.parts if isinstance(part, str))])
    assert not context.results.extremes.has_rated_race

    context, methods = analyse_source(pooled, LabelSettings(filter_question="none"))
    assert "at least 3 answers. That left 40." in methods
    assert "only counted answers" in check_agreement_filter(context).summary


def test_report_of_early_stopped_study_allows_for_it(scored_set):
    study = make_custom_study(
        scored_set,
        [PAPER_QUESTIONS_BY_KEY["gender"], MOOD_QUESTION],
        filter_question="mood",
        early_stopping=True,
        raters_per_image=6,
        images_per_rater=IMAGE_COUNT,
    )
    for rater in range(5):
        participant = start_rater(study, f"r{rater}")
        finish_rater(participant, lambda trial, rater=rater: get_answers(int(trial.image.path[:-4]), rater))
    context, methods = analyse_source(study)
    check = check_agreement_filter(context)
    assert "removed 5 of 40" in check.summary and "Rating stopped before" not in check.summary
    assert "answers" not in set(check.tables["filter"]["by"]) and not check.plots
    assert "an image got up to 6 raters" in methods
    assert check_power(context).summary_fields["pilot"]["early_stopping"]

    # Four unanimous votes do not show that all six would have agreed.
    context, _ = analyse_source(study, LabelSettings("1", filter_question="mood"))
    check = check_agreement_filter(context)
    assert check.is_notable and "Rating stopped before 35 images" in check.summary
