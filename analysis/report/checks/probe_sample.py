"""The probed images of one outcome, and the sentences and figures that the checks of probes share."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.figures.probes import draw_probe_examples
from analysis.formatting import format_column_name, format_group_phrase, format_signed, join_with_and
from analysis.report.checks.base import CheckContext, Plot
from analysis.report.checks.common import AS_SCORED_LABEL, select_probed_rows
from analysis.report.inputs import ProbeInputs
from analysis.stats.design import LabelSources
from analysis.stats.paired_changes import OppositeChanges, get_person_codes
from analysis.stats.sensitivity import compare_contrasts
from faceaudit.lib.text import format_count
from scoring.probes.perturbations import AS_SCORED

EXAMPLE_IMAGE_COUNT = 3
# In pixels.
EXAMPLE_SIDE_LENGTH = 128
MAX_DESCRIBED_OPPOSITES = 2
VARYING_SCORES_REQUIREMENT = "probes of at least 2 people, and scores that differ"


class ProbeSample(NamedTuple):
    """The data frames and `people` have a row per probed image."""

    # A column per condition.
    scores: pd.DataFrame
    # A column per factor. An image that the agreement filter removed has no labels.
    labels: pd.DataFrame
    people: pd.Series
    # Of all scored images.
    score_sd: float

    @property
    def is_sufficient(self) -> bool:
        return self.people.nunique() >= 2 and self.score_sd > 0


def build_probe_sample(context: CheckContext, probes: ProbeInputs) -> ProbeSample:
    results = context.results
    scores = probes.scores[results.outcome.name]
    return ProbeSample(
        scores=scores,
        labels=results.labelled[results.factors].reindex(scores.index),
        people=get_person_codes(results.table.reindex(scores.index)),
        score_sd=results.scored["score"].std(),
    )


def compare_probed_contrasts(context: CheckContext, scores: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Return `compare_contrasts` for the conditions in `labels`, which is {condition: its name in the report}."""
    return compare_contrasts(
        select_probed_rows(context.results, scores),
        scores[list(labels)].rename(columns=labels),
        AS_SCORED_LABEL,
        context.results.baselines,
        standardise_separately=False,
    )


def describe_sample(sample: ProbeSample, probes: ProbeInputs, scored_count: int) -> str:
    """Return the subject of a sentence, such as "A sample of 120 images, drawn evenly over race with seed 0,"."""
    size = format_sample_size(len(sample.scores), sample.people.nunique())
    if len(sample.scores) >= scored_count:
        return f"The whole set of {size}"
    if probes.strata is None:
        return f"A sample of {size}, drawn with seed {probes.seed},"
    factor_names = [format_column_name(key) for key in probes.strata]
    design = f"evenly over {join_with_and(factor_names)}" if factor_names else "at random"
    return f"A sample of {size}, drawn {design} with seed {probes.seed},"


def format_sample_size(image_count: int, person_count: int) -> str:
    images = format_count(image_count, "image")
    return images if person_count == image_count else f"{images} of {person_count:,} people"


def describe_opposite_changes(
    pairs: list[OppositeChanges], probe_phrases: Mapping[str, str], label_sources: LabelSources
) -> str:
    """Return a sentence on the first of `pairs`, or "" if there is none. `probe_phrases` is {probe: noun phrase}."""

    def describe_change(row: pd.Series) -> str:
        return f"{format_signed(row['mean'])} SD in {format_group_phrase(row['factor'], row['level'], label_sources)}"

    clauses = [
        f"{probe_phrases[increase['probe']]} gives {describe_change(increase)} but {describe_change(decrease)}"
        for increase, decrease in pairs[:MAX_DESCRIBED_OPPOSITES]
    ]
    return f"Groups move in opposite directions: {'; '.join(clauses)}." if clauses else ""


def build_example_plots(
    sample: ProbeSample, probes: ProbeInputs, conditions: dict[str, str], name: str, alt: str
) -> list[Plot]:
    """Return the figure `name` of example faces under `conditions`, or no plot if no file can be read."""
    images = _load_example_images(sample, probes, conditions)
    if not images:
        return []
    changes = sample.scores.sub(sample.scores[AS_SCORED], axis="index") / sample.score_sd
    caption = "Examples, each with the change in its score in SDs."
    return [Plot(name, partial(draw_probe_examples, images, changes, conditions), alt, caption, shows_faces=True)]


def _load_example_images(
    sample: ProbeSample, probes: ProbeInputs, conditions: Collection[str]
) -> dict[str, dict[str, np.ndarray]]:
    """Return each group's first image among those with the most conditions, so that none is selected by its result."""
    ranked_paths = sample.scores.count(axis="columns").sort_values(ascending=False, kind="stable").index
    first_of_groups = sample.labels.iloc[:, :1].reindex(ranked_paths).dropna().drop_duplicates().index
    paths = list(dict.fromkeys([*first_of_groups, *ranked_paths]))[:EXAMPLE_IMAGE_COUNT]
    return probes.load_images(paths, conditions, EXAMPLE_SIDE_LENGTH)
