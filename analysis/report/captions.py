"""The title, and the captions and notes that depend on what a report holds."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis.figures.gaps import MAX_INTERVAL_ROWS
from analysis.figures.groups import select_density_groups
from analysis.figures.overview import MAX_ROWS
from analysis.formatting import (
    capitalise_first,
    format_cell_label,
    format_column_name,
    format_factor_name,
    format_number,
    format_rate,
    format_rate_name,
    join_with_and,
)
from analysis.report.result_text import list_residual_departures
from analysis.stats.extremes import Extremes
from analysis.stats.pipeline import AuditResults
from analysis.stats.score_types import ScoreType
from faceaudit.lib.text import format_count, format_truncated_list


def format_question(provenance: Mapping[str, Any]) -> str:
    scorer = provenance["scorer"]
    if "weights_sha256" not in scorer or provenance["options"]["outcomes"]:
        return "Whom do these scores favour?"
    # The revision and the digest follow the name, and are in the methods.
    return f"Whom does {scorer['name'].removeprefix('hf:').partition('@')[0].partition(' (')[0]} favour?"


def describe_data(provenance: Mapping[str, Any], results: AuditResults) -> str:
    scorer, counts = provenance["scorer"], results.counts
    images = format_count(counts["scored"], "image")
    if results.has_repeated_people:
        images += f" of {counts['people']:,} people"
    if provenance["images"]["name"] not in scorer["name"] or provenance["options"]["outcomes"]:
        images += f" from “{provenance['images']['name']}”"
    subject = f"the {scorer['task']} {scorer['name']}" if "task" in scorer else scorer["name"]
    if provenance["options"]["outcomes"]:
        subject = format_truncated_list([f"“{name}”" for name in provenance["outcome_definitions"]])
    sentence = f"An audit of {subject}, on {images}"
    if counts["kept"] < counts["scored"]:
        sentence += f", of which {counts['kept']:,} were kept for comparing groups"
    if not results.factors:
        return f"{sentence}."
    factors = join_with_and([format_factor_name(factor, results.label_sources) for factor in results.factors])
    return f"{sentence}. Groups are by {factors}."


def describe_scores(results: AuditResults) -> str:
    outcome, scores = results.outcome, results.scored["score"]
    images = format_count(len(scores), "image")
    if results.score_type is ScoreType.BINARY:
        return f"Scores are binary. Over {images}, the {format_rate_name(outcome)} is {format_rate(scores.mean())}."
    kind = "proportions, from 0 to 1" if results.score_type is ScoreType.PROPORTION else "continuous"
    unit = f" ({outcome.unit})" if outcome.unit else ""
    mean, sd = (format_number(value, scores.std() / 10) for value in (scores.mean(), scores.std()))
    meaning = f" Higher means {outcome.higher_means}." if outcome.higher_means else ""
    return f"Scores{unit} are treated as {kind}, with a mean of {mean} and an SD of {sd} over {images}.{meaning}"


def describe_overview(gaps: pd.DataFrame) -> str:
    """`gaps` is the data of the overview figure."""
    comparison_count = gaps["comparison"].nunique()
    if comparison_count <= MAX_ROWS:
        text = "Every comparison. A positive gap means that the first group named scored higher."
    else:
        text = f"{MAX_ROWS} of the {comparison_count:,} comparisons, with the largest findings among them."
    return text + (
        " A product is an interaction." if gaps["comparison"].str.contains(") × (", regex=False).any() else ""
    )


def describe_gap_figure(results: AuditResults) -> str:
    count = results.contrasts["contrast"].nunique()
    subject = f"The first {MAX_INTERVAL_ROWS} of the {count:,} gaps" if count > MAX_INTERVAL_ROWS else "Each gap"
    return f"{subject}, in the scores' own unit. The thin line allows for making all the report's comparisons."


def describe_densities(results: AuditResults) -> str:
    groupings = select_density_groups(results.labelled, results.factors)
    factors = [format_column_name(factor) for factors, _ in groupings for factor in factors]
    omitted_names = []
    for keys, rows in groupings:
        drawn_groups = set(rows[keys].itertuples(index=False))
        groups = results.labelled[keys].dropna().drop_duplicates().sort_values(keys).itertuples(index=False)
        omitted_names += [
            format_cell_label(dict(zip(keys, group, strict=True))) for group in groups if group not in drawn_groups
        ]
    caption = f"How scores are spread, by {join_with_and(factors)}."
    if omitted_names:
        caption += f" Not drawn, being too small or having one score: {format_truncated_list(omitted_names, 8)}."
    return caption


def describe_extremes(results: AuditResults) -> str:
    if isinstance(results.extremes, Extremes) and results.extremes.base_rates is None:
        return "The images at each end. The rest of the set has no labels, so there is no base rate to compare with."
    return "The images at each end. The black mark is the count that a group's share of all scored images would give."


def describe_diagnostics(results: AuditResults) -> str:
    sentences = []
    for fit in results.fits:
        sentence = f"the {fit.model} model {'converged' if fit.converged else 'did not converge'}"
        if departures := list_residual_departures(fit):
            sentence += f", and its residuals are {join_with_and(departures)}, so its HDIs are approximate"
        sentences.append(capitalise_first(f"{sentence}."))
    return " ".join(sentences)
