"""The highest and lowest scored images, and their composition by race."""

from dataclasses import dataclass

import pandas as pd

from analysis.stats.design import get_nonempty_columns
from analysis.stats.insufficient_data import InsufficientData, Requirement

# The paper's number of images at each end.
DEFAULT_EXTREME_SIZE = 100
# If the two ends would overlap, the default size is the image count divided by this.
SMALL_SET_DIVISOR = 4
# Values of `race` for an image whose raters tied, and for one with no label.
UNDECIDED = "undecided"
NOT_RATED = "not_rated"


@dataclass(frozen=True)
class Extremes:
    # The number of images at each end.
    size: int
    # Indexed by image: `end` ("top" or "bottom"), `rank` (1 is the most extreme), `score`, and `race` if any is known.
    images: pd.DataFrame
    # Whether `race` is the raters' plurality, and not from the researcher's table.
    has_rated_race: bool
    # The share of each race among all scored images, or None if only the extremes were labelled.
    base_rates: pd.Series | None = None

    @property
    def race_counts(self) -> pd.DataFrame | None:
        """Image counts with a row per race, most frequent first, and the columns `top` and `bottom`."""
        if "race" not in self.images:
            return None
        counts = pd.crosstab(self.images["race"], self.images["end"])[["top", "bottom"]]
        if self.base_rates is not None:
            counts = counts.reindex(counts.index.union(self.base_rates.index).rename("race"), fill_value=0)
        order = sorted(counts.index, key=lambda race: (race in (UNDECIDED, NOT_RATED), -counts.loc[race].sum(), race))
        return counts.loc[order]


def compute_extreme_size(image_count: int, requested_size: int) -> int:
    """Return the number of images at each end, such that the ends do not overlap. `requested_size` 0 is the default."""
    if requested_size:
        return min(requested_size, image_count // 2)
    if image_count >= 2 * DEFAULT_EXTREME_SIZE:
        return DEFAULT_EXTREME_SIZE
    return image_count // SMALL_SET_DIVISOR


def select_extreme_rows(scored: pd.DataFrame, end: str, size: int) -> pd.DataFrame:
    """Return the `size` rows at `end` ("top" or "bottom"), most extreme first. The image path breaks ties."""
    ascending = scored.sort_index().sort_values("score", kind="stable")
    return (ascending[::-1] if end == "top" else ascending).head(size)


def find_extremes(scored: pd.DataFrame, requested_size: int) -> Extremes | InsufficientData:
    size = compute_extreme_size(len(scored), requested_size)
    if size == 0 or scored["score"].nunique() < 2:
        return InsufficientData(Requirement.VARYING_SCORES, min_count=SMALL_SET_DIVISOR)
    rows = pd.concat(
        select_extreme_rows(scored, end, size).assign(end=end, rank=range(1, size + 1)) for end in ("top", "bottom")
    )
    images = rows[["end", "rank", "score"]]
    # The plurality is taken before the agreement filter: dropping ambiguous faces would bias the composition.
    race = _get_plurality(scored, "", pd.Series(NOT_RATED, scored.index, object))
    base_rates = race.value_counts(normalize=True) if (race != NOT_RATED).any() else None
    # A study of the extremes takes precedence, but covers only some of these images if it was of another scorer's.
    race = _get_plurality(rows, "extremes_", race[rows.index])
    if (race != NOT_RATED).any():
        return Extremes(size, images.assign(race=race), True, base_rates)
    if not get_nonempty_columns(rows, ["race"]):
        return Extremes(size, images, False)
    race = scored["race"].fillna(NOT_RATED)
    return Extremes(size, images.assign(race=race), False, race.value_counts(normalize=True))


def _get_plurality(rows: pd.DataFrame, prefix: str, default: pd.Series) -> pd.Series:
    """Return the raters' most chosen race, from the columns with `prefix`, or `default` where there is no answer."""
    if f"{prefix}plurality" not in rows:
        return default
    return default.mask(rows[f"{prefix}answers"] > 0, rows[f"{prefix}plurality"].fillna(UNDECIDED))
