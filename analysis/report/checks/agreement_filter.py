"""Check whether the agreement filter removes some groups more often, and whether the gaps depend on its threshold."""

import math
from fractions import Fraction

import pandas as pd

from analysis.formatting import (
    capitalise_first,
    format_column_name,
    format_contrast,
    format_group_phrase,
    format_level_label,
    format_percent,
    format_signed,
)
from analysis.report.checks.base import CheckContext, CheckPart, CheckResult, Plot, skip_check
from analysis.report.checks.common import build_forest_plots
from analysis.report.inputs import ReportInputs
from analysis.report.text_table import ReportRow, ReportTable
from analysis.stats.comparisons import Contrast
from analysis.stats.design import LabelSources
from analysis.stats.proportions import find_rate_disparities
from analysis.stats.selection_bias import (
    AgreementFilter,
    Bin,
    compute_pass_probability,
    compute_threshold_shifts,
    count_undecided_images,
    estimate_contrasts_by_threshold,
    estimate_removal_rates,
    select_filter_eligible_rows,
)
from annotation.agreement.rule import AgreementRule, parse_threshold
from faceaudit.lib.text import format_count

TITLE = "The agreement filter"
# In SDs: the smallest shift of a finding with the threshold that makes the check notable.
NOTABLE_SHIFT = 0.2
RATE_HEADERS = ["Images", "Removed", "Share", "95% interval"]


def build_agreement_filter(inputs: ReportInputs) -> AgreementFilter | None:
    """Return the filter's settings and answer distribution, or None if there are no single ratings of its question."""
    ratings = inputs.ratings
    if ratings is None or ratings.filter_key is None or ratings.trials[ratings.filter_key].isna().all():
        return None
    key = ratings.filter_key
    answer_shares = ratings.trials[key].value_counts(normalize=True)
    unlisted_answers = answer_shares.index.difference(ratings.filter_options)
    options = pd.Series([*ratings.filter_options, *unlisted_answers])
    return AgreementFilter(
        rule=AgreementRule(parse_threshold(ratings.threshold), ratings.min_answers),
        key=key,
        option_shares=options.value_counts(normalize=True).to_dict(),
        answer_shares=answer_shares.to_dict(),
        is_from_table=inputs.audit.origins.get(key) == "table" or f"raters_{key}" in inputs.audit.rows,
        early_stopping=ratings.early_stopping,
    )


def check_agreement_filter(context: CheckContext) -> CheckResult:
    inputs, results = context.inputs, context.results
    if inputs.ratings and inputs.ratings.filter_key is None:
        return CheckResult(TITLE, "The filter only counted answers, so no image was removed for low agreement.")
    question_name = _format_question_name(inputs.ratings.filter_key if inputs.ratings else None)
    requirement = f"single ratings of {question_name}, enough of them to judge an image"
    labels = inputs.audit.labels
    agreement_filter = build_agreement_filter(inputs)
    if inputs.ratings is None or agreement_filter is None or labels is None:
        return skip_check(TITLE, requirement)
    eligible = select_filter_eligible_rows(results.scored)
    if eligible.empty:
        return skip_check(TITLE, requirement)
    eligible = eligible.assign(plurality=labels["plurality"])

    rates = _label_bins(estimate_removal_rates(eligible, results.factors, agreement_filter, "low_agreement"))
    disparity_clause, is_notable = _describe_removal_disparity(rates, agreement_filter, results.label_sources)
    removed_count = int((eligible["status"] == "low_agreement").sum())
    # A report on the default question need not name it.
    subject = "" if agreement_filter.key == "race" else f" about {question_name}"
    if removed_count:
        sentences = [
            f"The filter removed {removed_count:,} of {format_count(len(eligible), 'image')} "
            f"({format_percent(removed_count / len(eligible))}) for low agreement{subject}{disparity_clause}."
        ]
    else:
        sentences = [f"Raters agreed enough{subject} on every image."]
    rate_tables = [rates]
    parts: list[CheckPart] = [
        "Of the images with enough answers, those removed for low agreement. "
        + _describe_group_source(eligible, agreement_filter),
        _build_group_rate_table(rates[rates["by"] != "answers"]),
    ]

    mismatch_count = int((eligible["status"] == "label_mismatch").sum())
    if mismatch_count:
        mismatch_rates = estimate_removal_rates(eligible, results.factors, agreement_filter, "label_mismatch")
        mismatch_rates = _label_bins(mismatch_rates[mismatch_rates["by"] != "answers"])
        disparity_clause, has_disparity = _describe_removal_disparity(
            mismatch_rates, agreement_filter, results.label_sources
        )
        is_notable |= has_disparity
        sentences.append(f"It removed {mismatch_count:,} whose raters contradict the table{disparity_clause}.")
        rate_tables.append(mismatch_rates)
        parts += ["Removed for contradicting the table:", _build_group_rate_table(mismatch_rates)]

    method = ""
    if agreement_filter.early_stopping:
        if undecided_count := count_undecided_images(eligible.index, inputs.ratings.trials, agreement_filter):
            is_notable = True
            sentences.append(
                f"Rating stopped before {format_count(undecided_count, 'image')} had a final label under this "
                "report's rule and merged options: the full design might have labelled them otherwise."
            )
        parts.append(_describe_early_stopping(agreement_filter))
    else:
        contrasts = estimate_contrasts_by_threshold(eligible, labels["votes"], results.baselines, agreement_filter)
        if not results.join_error and contrasts["threshold"].nunique() > 1 and contrasts["used"].any():
            shift_sentence, has_notable_shift = _describe_threshold_shifts(contrasts, results.finding_contrasts)
            is_notable |= has_notable_shift
            sentences.append(shift_sentence)
        parts += [
            "The rule's strictness depends on the number of answers. Raters who answered at random would pass it this "
            "often, picking any option or picking each as often as these raters did:",
            _build_answer_count_table(rates[rates["by"] == "answers"]),
            *_build_threshold_plots(contrasts, agreement_filter.key),
        ]
        if not contrasts.empty:
            method = "The main gaps were estimated again at thresholds from a plurality to unanimity."
    return CheckResult(
        TITLE,
        " ".join(sentences),
        is_notable=is_notable,
        parts=parts,
        tables={"filter": pd.concat(rate_tables)},
        method=method,
    )


def _label_bins(rates: pd.DataFrame) -> pd.DataFrame:
    """Replace each `Bin` in the `level` column with a label such as "2.5 to 4"."""

    def format_level(level: str | Bin) -> str:
        if not isinstance(level, Bin):
            return level
        return f"{level.low:g}" if level.low == level.high else f"{level.low:g} to {level.high:g}"

    return rates.assign(level=rates["level"].map(format_level))


def _format_threshold(threshold: Fraction) -> str:
    if threshold == 0:
        return "Plurality"
    return "Unanimity" if threshold == 1 else f"At least {threshold}"


def _format_question_name(key: str | None) -> str:
    """Without ratings, `key` is None and the filter would use race."""
    return f"perceived {key or 'race'}" if key in (None, "race", "gender") else format_column_name(str(key))


def _describe_group_source(eligible: pd.DataFrame, agreement_filter: AgreementFilter) -> str:
    name = format_column_name(agreement_filter.key)
    if agreement_filter.is_from_table:
        return f"{capitalise_first(name)} is that of the researcher's table."
    text = f"{capitalise_first(name)} is the one that most of an image's raters chose."
    tie_count = int(eligible["plurality"].isna().sum())
    if tie_count:
        tied_images = format_count(tie_count, "removed image")
        text += f" Where they tied, in {tied_images}, there is none, so the rates by {name} are too low."
    return text


def _describe_early_stopping(agreement_filter: AgreementFilter) -> str:
    assert agreement_filter.early_stopping is not None
    text = (
        "Rating stopped once an image's labels were decided, so its number of answers depends on its votes. Removals "
        "are therefore not compared by that number, and the gaps at other thresholds are unknown."
    )
    if rater_count := agreement_filter.early_stopping.max_rater_count:
        uniform_rate, matched_rate = (
            format_percent(compute_pass_probability(rater_count, list(shares.values()), agreement_filter.rule))
            for shares in (agreement_filter.option_shares, agreement_filter.answer_shares)
        )
        text += (
            f" The rule is as strict as with all {rater_count} answers: raters who answered at random would pass it "
            f"{uniform_rate} of the time picking any option, and {matched_rate} picking each as often as these did."
        )
    return text


def _describe_removal_disparity(
    rates: pd.DataFrame, agreement_filter: AgreementFilter, label_sources: LabelSources
) -> tuple[str, bool]:
    """Return the last clause of a sentence on `rates`, and whether they differ by anything but the answer count."""
    disparities = find_rate_disparities(rates)
    if not disparities:
        return ", with no group established to be removed more often", False
    disparity = next((candidate for candidate in disparities if candidate.by != "answers"), disparities[0])

    def format_group(level: str) -> str:
        if disparity.by == "skin_tone":
            return f"faces with a rated skin tone of {level}"
        if disparity.by == "answers":
            return f"images with {level} answers"
        if (
            agreement_filter.is_from_table
            and disparity.by == agreement_filter.key
            and disparity.by in ("race", "gender")
        ):
            return f"faces listed as {format_level_label(disparity.by, level)}"
        return format_group_phrase(disparity.by, level, label_sources)

    def format_rate(rate: pd.Series) -> str:
        return f"{format_percent(rate['share'])} of {rate['images']:,} {format_group(rate['level'])}"

    return f": {format_rate(disparity.highest)}, but {format_rate(disparity.lowest)}", disparity.by != "answers"


def _describe_threshold_shifts(contrasts: pd.DataFrame, finding_contrasts: set[Contrast]) -> tuple[str, bool]:
    """Return a sentence on the largest shift, and whether a finding shifts significantly by NOTABLE_SHIFT or more."""
    shifts = compute_threshold_shifts(contrasts)
    finding_shifts = shifts[shifts["contrast"].isin(finding_contrasts)]
    notable_shifts = finding_shifts[finding_shifts["is_significant"] & (finding_shifts["shift"].abs() >= NOTABLE_SHIFT)]
    if not notable_shifts.empty:
        largest = notable_shifts.loc[notable_shifts["shift"].abs().idxmax()]
        change = f"from {format_signed(largest['in_sd_used'])} to {format_signed(largest['in_sd'])} SD"
        rule = _format_threshold(largest["threshold"]).lower()
        return f"{format_contrast(largest['contrast'])} goes {change} if the rule is “{rule}”.", True
    subject = "main gap"
    if not finding_shifts.empty:
        subject = "established main gap"
        shifts = finding_shifts
    upper_bound = math.ceil(100 * shifts["shift"].abs().max()) / 100
    extent = f"by more than {upper_bound:.2f} SD" if upper_bound else "at all"
    return f"At the other thresholds, no {subject} moves {extent}.", False


def _build_threshold_plots(contrasts: pd.DataFrame, filter_key: str) -> list[Plot]:
    contrasts = contrasts.assign(threshold=contrasts["threshold"].map(_format_threshold))
    row_labels = [f"{row.threshold}: {row.kept:,} kept" for row in contrasts.itertuples()]
    return build_forest_plots(
        "filter_thresholds",
        contrasts.assign(filter=row_labels, reference=contrasts["used"]),
        "filter",
        f"The main gaps at each threshold for {format_column_name(filter_key)}. The large blue point is the one used.",
    )


def _format_rate_cells(rate: pd.Series) -> list[str]:
    """Return the cells under RATE_HEADERS."""
    interval = f"{format_percent(rate['low'])} to {format_percent(rate['high'])}"
    return [f"{rate['images']:,}", f"{rate['count']:,}", format_percent(rate["share"]), interval]


def _build_group_rate_table(rates: pd.DataFrame) -> ReportTable:
    rows = []
    for _, rate in rates.iterrows():
        factor_name = capitalise_first(format_column_name(rate["by"]))
        group_name = capitalise_first(format_level_label(rate["by"], rate["level"]))
        rows.append(ReportRow([factor_name, group_name, *_format_rate_cells(rate)]))
    return ReportTable(["By", "Group", *RATE_HEADERS], rows, text_column_count=2)


def _build_answer_count_table(rates: pd.DataFrame) -> ReportTable:
    rows = []
    for _, rate in rates.iterrows():
        chance_cells = [format_percent(rate["guess_evenly"]), format_percent(rate["guess_as_raters"])]
        rows.append(ReportRow([rate["level"], *_format_rate_cells(rate), *chance_cells]))
    return ReportTable(["Answers", *RATE_HEADERS, "Passed by uniform guesses", "By guesses at the raters' rates"], rows)
