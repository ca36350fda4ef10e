"""The comparisons that a report makes, and the weights that each puts on the cell means.

Both depend only on the labels, never on the scores. A comparison is a signed sum of terms, each a weighted mean of
cells: two terms for a pair of levels, and four for an interaction.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.stats.cells import MISSING, Cells, build_cells, combine_codes
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.people import encode_people

# The baseline of an interaction that compares a level with several others.
OTHER_LEVELS = ""
# The paper compares hair within these.
HAIR_STRATA = ("race", "gender")
# A factor that prevents a comparison is not held, if less than this fraction of a compared group has a label for it.
MIN_LABELLED_FRACTION = 0.5
PAIR_SIGNS = np.array([1, -1])
INTERACTION_SIGNS = np.array([1, -1, -1, 1])


@dataclass(frozen=True, order=True)
class Contrast:
    """The mean score at `level` of `factor`, minus that at `baseline`."""

    factor: str
    level: str
    baseline: str
    # The (factor, level) pairs that restrict a nested contrast to one stratum. Empty for a main contrast.
    within: tuple[tuple[str, str], ...] = ()
    # For an interaction, a second (factor, level, baseline): the contrast at that level, minus that at that baseline.
    crossed_with: tuple[str, ...] = ()

    @property
    def is_main(self) -> bool:
        return not self.within and not self.crossed_with

    @property
    def factors(self) -> tuple[str, ...]:
        return (*(factor for factor, _ in self.within), self.factor, *self.crossed_with[:1])


class Terms(NamedTuple):
    # (term, cell). Each row sums to 1.
    weights: np.ndarray
    # By term.
    signs: np.ndarray
    person_counts: np.ndarray
    # Of all the terms together, in which a person counts once.
    person_count: int


class Layout:
    """The labels and people of a table's rows, and the comparisons that they allow."""

    def __init__(self, table: pd.DataFrame, baselines: Mapping[str, str]) -> None:
        """`baselines` is {factor: level}, and lists every factor."""
        self.factors = tuple(baselines)
        # {factor: its levels in code order: the baseline, then the others by name}
        self.levels: dict[str, list[str]] = {}
        self._image_levels = {}
        for factor, baseline in baselines.items():
            codes, names = pd.factorize(table[factor])
            self.levels[factor] = [baseline, *sorted(set(names) - {baseline})]
            self._image_levels[factor] = np.array([*map(self.levels[factor].index, names), MISSING])[codes]
        self._image_people = encode_people(table)
        self.get_cells = cache(self._build_cells)
        self._get_strata = cache(self._encode_strata)
        self._get_pair_sizes = cache(self._count_people_by_levels)

    def list_main_contrasts(self) -> list[Contrast]:
        """Return every pair of levels of each factor that both have MIN_GROUP_SIZE people."""
        return [
            contrast
            for factor in self.factors
            for contrast in self._pair_levels(factor, self._count_people_by_levels(factor))
        ]

    def list_contrasts(self) -> list[Contrast]:
        """Return the main contrasts, the interactions of every two factors, and hair within race and gender."""
        contrasts = self.list_main_contrasts()
        for factor, other_factor in combinations(self.factors, 2):
            contrasts += self._list_interactions(factor, other_factor)
        return contrasts + list(self._list_hair_contrasts())

    def choose_model(self, contrast: Contrast, raw_terms: Terms) -> tuple[tuple[str, ...], Terms] | None:
        """Return the factors of `contrast` with those that it holds, and its terms. None if it cannot be tested.

        It holds every other factor that varies or, if that leaves too little overlap, those its groups mostly have.
        """
        other_factors = [key for key in self.factors if key not in contrast.factors and len(self.levels[key]) > 1]
        for is_fallback in (False, True):
            if is_fallback:
                other_factors = [key for key in other_factors if self._is_mostly_labelled(key, contrast, raw_terms)]
            if not other_factors:
                return contrast.factors, raw_terms
            factors = tuple(key for key in self.factors if key in (*contrast.factors, *other_factors))
            if terms := self.compute_terms(contrast, factors):
                return factors, terms
        return None

    def compute_terms(self, contrast: Contrast, factors: tuple[str, ...]) -> Terms | None:
        """Return the weights on `get_cells(factors)`, which hold the `factors` outside `contrast` at a common mix.

        A stratum's weight is the inverse of its variance under equal spreads, as in Mantel and Haenszel's estimator,
        so a stratum that lacks one of the groups has none. Nor has one with a missing label, in which the groups could
        still differ. The result is None if the groups overlap too little.
        """
        cells = self.get_cells(factors)
        strata = self._get_strata(factors, contrast.factors)
        if contrast.crossed_with:
            weights, signs = self._weight_interaction(contrast, cells, strata), INTERACTION_SIGNS
        else:
            weights, signs = self._weight_pair(contrast, cells, strata), PAIR_SIGNS
        for factor in factors:
            weights[:, cells.levels[factor] == MISSING] = 0
        is_used = weights > 0
        matched_count = np.min([np.bincount(strata, cells.sizes * mask) for mask in is_used], axis=0).sum()
        person_counts = np.array([cells.count_people(mask) for mask in is_used])
        if factors != contrast.factors:
            raw_terms = self.compute_terms(contrast, contrast.factors)
            if raw_terms is None or matched_count < min(MIN_GROUP_SIZE, raw_terms.person_counts.min() / 2):
                return None
        if person_counts.min() < 2:
            return None
        return Terms(
            weights / weights.sum(axis=1, keepdims=True), signs, person_counts, cells.count_people(is_used.any(axis=0))
        )

    def _is_mostly_labelled(self, factor: str, contrast: Contrast, raw_terms: Terms) -> bool:
        cells = self.get_cells(contrast.factors)
        image_cells = cells.unit_cells[cells.image_units]
        is_labelled = self._image_levels[factor] != MISSING
        return all(
            is_labelled[weights[image_cells] > 0].mean() >= MIN_LABELLED_FRACTION for weights in raw_terms.weights
        )

    def _build_cells(self, factors: tuple[str, ...]) -> Cells:
        return build_cells({factor: self._image_levels[factor] for factor in factors}, self._image_people)

    def _encode_strata(self, factors: tuple[str, ...], compared_factors: tuple[str, ...]) -> np.ndarray:
        cells = self.get_cells(factors)
        held_levels = [cells.levels[factor] for factor in factors if factor not in compared_factors]
        return combine_codes(held_levels, len(cells.sizes))

    def _count_people_by_levels(self, *factors: str) -> np.ndarray:
        """Return an array with an axis for each of `factors`, indexed by level code."""
        cells = self.get_cells(factors)
        # The additional last entry of each axis receives MISSING.
        sizes = np.zeros([len(self.levels[factor]) + 1 for factor in factors], int)
        sizes[tuple(cells.levels.values())] = cells.sizes
        return sizes[(slice(-1),) * len(factors)]

    def _pair_levels(self, factor: str, sizes: np.ndarray, within: tuple[tuple[str, str], ...] = ()) -> list[Contrast]:
        levels = [self.levels[factor][code] for code in np.flatnonzero(sizes >= MIN_GROUP_SIZE)]
        return [Contrast(factor, level, baseline, within) for baseline, level in combinations(levels, 2)]

    def _list_hair_contrasts(self) -> Iterator[Contrast]:
        outer_factors = [factor for factor in HAIR_STRATA if factor in self.factors]
        if not outer_factors or "hair_category" not in self.factors:
            return
        sizes = self._count_people_by_levels(*outer_factors, "hair_category")
        for codes in np.ndindex(sizes.shape[:-1]):
            within = tuple((key, self.levels[key][code]) for key, code in zip(outer_factors, codes, strict=True))
            yield from self._pair_levels("hair_category", sizes[codes], within)

    def _list_interactions(self, factor: str, other_factor: str) -> list[Contrast]:
        """Return a contrast for each cell of the two-way table against the rest of it, without mirror images."""
        is_large = self._get_pair_sizes(factor, other_factor) >= MIN_GROUP_SIZE
        contrasts: dict[tuple[object, ...], Contrast] = {}
        # The baselines come last, so that of two mirror images the one that subtracts a baseline is kept.
        for row, column in sorted(np.argwhere(is_large).tolist(), key=lambda codes: (codes[0] == 0, codes[1] == 0)):
            # The opposite corners of the rectangles whose four cells are large enough.
            is_corner = is_large & is_large[row] & is_large[:, [column]]
            is_corner[row, :] = is_corner[:, column] = False
            if not is_corner.any():
                continue
            sides, keys = [], []
            for name, code, axis in ((factor, row, 1), (other_factor, column, 0)):
                other_codes = np.flatnonzero(is_corner.any(axis=axis)).tolist()
                is_pair = len(other_codes) == 1
                baseline = self.levels[name][other_codes[0]] if is_pair else OTHER_LEVELS
                sides.append((name, self.levels[name][code], baseline))
                keys.append(frozenset([code, *other_codes]) if is_pair else (code, *other_codes))
            contrasts.setdefault(tuple(keys), Contrast(*sides[0], crossed_with=sides[1]))
        return list(contrasts.values())

    def _select_cells(self, cells: Cells, factor: str, level: str) -> np.ndarray:
        return cells.levels[factor] == self.levels[factor].index(level)

    def _weight_pair(self, contrast: Contrast, cells: Cells, strata: np.ndarray) -> np.ndarray:
        masks = np.array(
            [self._select_cells(cells, contrast.factor, key) for key in (contrast.level, contrast.baseline)]
        )
        for factor, level in contrast.within:
            masks &= self._select_cells(cells, factor, level)
        level_sizes, baseline_sizes = (np.bincount(strata, cells.sizes * mask) for mask in masks)
        stratum_weights = level_sizes * baseline_sizes / np.maximum(level_sizes + baseline_sizes, 1)
        return masks * stratum_weights[strata]

    def _weight_interaction(self, contrast: Contrast, cells: Cells, strata: np.ndarray) -> np.ndarray:
        """Average the differences of differences over every rectangle of cells that has the contrast's as a corner."""
        other_factor, other_level, _ = contrast.crossed_with
        is_large = self._get_pair_sizes(contrast.factor, other_factor) >= MIN_GROUP_SIZE
        rows, columns = cells.levels[contrast.factor], cells.levels[other_factor]
        is_eligible = (rows != MISSING) & (columns != MISSING) & is_large[rows, columns]
        in_row = is_eligible & self._select_cells(cells, contrast.factor, contrast.level)
        in_column = is_eligible & self._select_cells(cells, other_factor, other_level)
        opposite = np.flatnonzero(is_eligible & ~in_row & ~in_column)

        def find_corners(is_candidate: np.ndarray, codes: np.ndarray) -> np.ndarray:
            """Return the candidate in the stratum, and with the code, of each opposite cell, or -1 if there is none."""
            lookup = np.full((strata.max() + 1, codes.max() + 1), -1)
            lookup[strata[is_candidate], codes[is_candidate]] = np.flatnonzero(is_candidate)
            return lookup[strata[opposite], codes[opposite]]

        own = find_corners(in_row & in_column, np.zeros_like(rows))
        corners = np.array([own, find_corners(in_column, rows), find_corners(in_row, columns), opposite])
        corners = corners[:, (corners >= 0).all(axis=0)]
        rectangle_weights = 1 / (1 / cells.sizes[corners]).sum(axis=0)
        return np.array([np.bincount(indices, rectangle_weights, len(strata)) for indices in corners], float)
