"""The columns of a table of scores: their order, headers and codebook. It imports no Django."""

import pandas as pd

from faceaudit.tables.exports import IMAGE_COLUMN, SIMULATED_COLUMN, Column, Export
from scoring.backends.base import Outcome, ScorerDescription
from scoring.measures.colour import CHANNELS, MEASURE_RANGES

COMMON_COLUMNS = {
    "image": IMAGE_COLUMN,
    **{
        name: Column("number", f"The mean {name} of the framed image, before a model's own preprocessing.", "0 to 255")
        for name in CHANNELS
    },
    "luminance": Column("number", "(0.2126 red + 0.7152 green + 0.0722 blue) / 255.", "0 to 1"),
    "faces": Column("integer", "How many faces were found. Empty if none was looked for."),
    "upscale": Column("number", "The model's resolution over the crop's side. Above 1, the image was enlarged."),
    "crop": Column("text", "The square that was scored: left, top and side in pixels, and any turn in degrees."),
    "by_hand": Column("flag", "The crop was corrected by hand."),
    "padded": Column("number", "The share of the crop that lay outside the image and was filled.", "0 to 1"),
    "scorer": Column("text", "The model and its settings, or the table that the scores came from."),
    "simulated": SIMULATED_COLUMN,
}


def describe_score_columns(description: ScorerDescription) -> dict[str, Column]:
    """Return the codebook entries of `get_scores_dataframe`'s columns."""
    subtracted = [reference.prompt for reference in description.references if reference.is_subtracted]
    columns = dict(COMMON_COLUMNS)
    for outcome in description.outcomes:
        columns[outcome.column] = Column("number", _describe_outcome(outcome, subtracted))
    columns.setdefault("score", columns[description.outcomes[0].column])
    for reference in description.references:
        usage = "It was subtracted from each outcome." if reference.is_subtracted else "It was not subtracted."
        columns[reference.column] = Column("number", f"The similarity to the neutral “{reference.prompt}”. {usage}")
    return columns


def select_imported_scores(table: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    """Return the score and colour columns of an image table, and a copy of the score if `outcome` is named."""
    scores = table.reindex(columns=["score", *(key for key in MEASURE_RANGES if key in table)]).astype(float)
    if outcome.is_named:
        scores.insert(1, outcome.column, scores["score"])
    return scores


def format_scores(scores: pd.DataFrame, description: ScorerDescription, scorer_name: str) -> pd.DataFrame:
    """Return `scores` with the headers of scores.csv, and its column `scorer`."""
    return scores.rename(columns=_get_headers(description)).assign(scorer=scorer_name)


def create_scores_export(formatted_scores: pd.DataFrame, description: ScorerDescription) -> Export:
    headers = _get_headers(description)
    columns = {headers.get(key, key): column for key, column in describe_score_columns(description).items()}
    return Export.from_dataframe("scores", formatted_scores.reset_index(), columns)


def _get_headers(description: ScorerDescription) -> dict[str, str]:
    """An outcome's header is its name, unless another column has that name."""
    taken = {"score", *COMMON_COLUMNS, *(outcome.column for outcome in description.outcomes)}
    return {outcome.column: outcome.name for outcome in description.outcomes if outcome.name not in taken}


def _describe_outcome(outcome: Outcome, subtracted: list[str]) -> str:
    subject = f"The outcome “{outcome.name}”" if outcome.is_named else "The score"
    unit = f" ({outcome.unit})" if outcome.unit else ""
    reference = f", minus the similarity to “{subtracted[0]}”" if subtracted else ""
    meaning = f" Higher means {outcome.higher_means}." if outcome.higher_means else ""
    return f"{subject}{unit}{reference}.{meaning} It compares only within one scorer."
