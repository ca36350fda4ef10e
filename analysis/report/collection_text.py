"""The sentences of the methods on how the ratings were collected."""

from typing import Any

from analysis.formatting import format_column_name, join_with_and
from annotation.languages import LANGUAGE_NAMES, SOURCE_LANGUAGE

# By `Study.design`.
DESIGN_CLAUSES = {
    "per_face": "raters were asked every question about one face before the next",
    "blocked": "raters answered one question at a time, in blocks of random order",
    "between": "each rater answered only one of the questions, so an image's ratings are counted per question",
}


def describe_agreement(filter_key: str) -> str:
    """Return the predicate that the filter requires of an image's answers."""
    if filter_key in ("race", "gender"):
        return f"named the same perceived {filter_key}"
    return f"agreed on {format_column_name(filter_key)}"


def describe_collection(ratings: dict[str, Any]) -> list[str]:
    """Return a sentence on pooling, and on the design of each study.

    `ratings` is that of the provenance.
    """
    sentences = []
    if ratings["pooled_from"]:
        names = join_with_and([f"“{name}”" for name in ratings["pooled_from"]])
        sentences.append(
            f"We pooled the ratings of {names}. Of a rater identified in more than one, only the first answer to a "
            "question about an image counted."
        )
    for study in ratings["studies"]:
        name = f"“{study['name']}”" if ratings["pooled_from"] else "the rating study"
        sentences.append(f"In {name}, {'; '.join(_list_design_clauses(study))}.")
        if study["language"] != SOURCE_LANGUAGE:
            sentences.append(
                f"Its pages were in {LANGUAGE_NAMES[study['language']]}: any built-in question or instruction that we "
                "did not reword was a model-made translation."
            )
    return sentences


def _list_design_clauses(study: dict[str, Any]) -> list[str]:
    exposure_ms = study["exposure_ms"]
    exposure = f"each face was shown for {exposure_ms:,} ms" if exposure_ms else "viewing time was not limited"
    clauses = [DESIGN_CLAUSES[study["design"]], exposure]
    if study["early_stopping"]:
        clauses.append(
            f"an image got up to {study['raters_per_image']} raters, and no more once they could not change its "
            "labels (agreement was estimated from the first answers, which every image got)"
        )
    return clauses
