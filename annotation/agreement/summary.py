"""The inter-rater reliability statistics for each question, and their display."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import pandas as pd

from annotation.agreement.reliability import (
    Estimate,
    compute_fleiss_kappa,
    compute_intraclass_correlation,
    compute_krippendorff_alpha,
)
from annotation.questions import Question


class IccVariant(NamedTuple):
    case: int
    # Whether it is the reliability of a single rating or of the mean rating.
    unit: Literal["single", "mean"]


# The `statistic` value of each variant, in the API and in exports.
ICC_NAMES = {
    IccVariant(1, "single"): "ICC(1,1)",
    IccVariant(1, "mean"): "ICC(1,k)",
    IccVariant(2, "single"): "ICC(2,1)",
    IccVariant(2, "mean"): "ICC(2,k)",
}
ICC_VARIANTS_BY_NAME = {name: variant for variant, name in ICC_NAMES.items()}


def compute_agreement_statistics(ratings: pd.DataFrame, questions: Sequence[Question]) -> pd.DataFrame:
    """Return the columns question, statistic, value, low and high: alpha, with kappa for a choice or ICCs for a scale.

    `ratings` has a row per trial: image, rater and a column per question key. Text questions are omitted, and so are
    questions for which no image has two answers.
    """
    images = ratings["image"].astype("category").cat.codes
    rows = []
    for question in questions:
        values = ratings[question.key]
        if question.kind == "text" or not images[values.notna()].duplicated().any():
            continue
        is_scale = question.kind == "scale"
        estimates = {"alpha": compute_krippendorff_alpha(images, values, interval=is_scale)}
        if is_scale:
            icc = compute_intraclass_correlation(images, ratings["rater"], values)
            estimates[ICC_NAMES[IccVariant(icc.case, "single")]] = icc.single
            estimates[ICC_NAMES[IccVariant(icc.case, "mean")]] = icc.mean
        else:
            estimates["kappa"] = compute_fleiss_kappa(images, values)
        rows += [(question.key, statistic, *estimate) for statistic, estimate in estimates.items()]
    return pd.DataFrame(rows, columns=["question", "statistic", "value", "low", "high"])


def format_agreement_rows(statistics: pd.DataFrame) -> list[dict[str, str]]:
    """Pivot `compute_agreement_statistics` to a row of text per question.

    The keys are question and alpha, and either kappa or the ICC's single, mean and form.
    """
    rows: dict[str, dict[str, str]] = {}
    for question_key, statistic, value, low, high in statistics.itertuples(index=False):
        row = rows.setdefault(question_key, {"question": question_key})
        text = _format_estimate(Estimate(value, low, high))
        if variant := ICC_VARIANTS_BY_NAME.get(statistic):
            row["form"] = f"ICC({variant.case})"
            row[variant.unit] = text
        else:
            row[statistic] = text
    return list(rows.values())


def _format_estimate(estimate: Estimate) -> str:
    if not math.isfinite(estimate.value):
        return "undefined"
    text = f"{estimate.value:.2f}"
    if not math.isnan(estimate.low + estimate.high):
        text += f" ({estimate.low:.2f} to {estimate.high:.2f})"
    return text.replace("inf", "∞").replace("-", "−")
