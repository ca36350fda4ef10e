"""Tests of columns whose names collide with result columns, and of values at extreme scales."""

import io
from types import SimpleNamespace

import h5netcdf
import numpy as np
import pandas as pd
import pytest

from analysis.figures.groups import draw_densities
from analysis.figures.scores import draw_score_scatter
from analysis.options import AnalysisOptions
from analysis.report.bundle import write_bundle
from analysis.report.checks.face_detection import check_face_detection
from analysis.report.tables import build_group_table, compute_group_statistics
from analysis.stats.pipeline import analyse_outcome
from analysis.stats.regression import fit_regression
from analysis.stats.trees import fit_trees
from faceaudit.exceptions import InputError
from scoring.backends.base import Outcome
from tests.support.audit_tables import simulate_audit_table
from tests.support.workbooks import read_zip_members

TABLE = simulate_audit_table(60)


def analyse_table(table, **options):
    return analyse_outcome(table, AnalysisOptions(**options), Outcome(), [Outcome()], {})


def test_group_tables_with_factors_named_like_result_columns_keep_both():
    factors = ["density", "n", "table_n", "mean", "outcome"]
    results = analyse_table(TABLE[["score"]].assign(**dict.fromkeys(factors, TABLE["gender"])), groups=factors)
    statistics = compute_group_statistics(results)
    assert list(statistics)[:5] == ["table_density", "table_n", "table_table_n", "table_mean", "table_outcome"]
    assert statistics.groupby("table_n")["n"].sum().to_dict() == TABLE["gender"].value_counts().to_dict()
    assert build_group_table(results, statistics).rows[2].cells[:3] == ["All", "Man", "All"]
    assert set(results.contrasts["factor"]) == set(factors)
    curves = draw_densities([(["density"], results.labelled)], "score").data
    assert set(curves["table_density"]) == {"man", "woman"}


def test_check_face_detection_with_factor_named_all_keeps_pooled_rate():
    results = analyse_table(TABLE[["score"]].assign(all=TABLE["gender"]), groups=["all"])
    inputs = SimpleNamespace(
        framing="centre",
        audit=SimpleNamespace(rows=TABLE.assign(faces=1, upscale=1.0, padded=0.0)),
        is_face_cut=pd.Series(dtype=bool),
        description=SimpleNamespace(central_crop=None),
    )
    rates = check_face_detection(SimpleNamespace(inputs=inputs, results=results)).tables["detection"]
    assert set(rates.loc[rates["by"] == "all", "images"]) == {len(TABLE)}
    assert set(rates.loc[rates["by"] == "table_all", "level"]) == {"man", "woman"}


def test_draw_score_scatter_against_column_named_fitted_keeps_its_values():
    results = analyse_table(TABLE[["score"]].assign(fitted=TABLE["red"]), against="fitted")
    points = draw_score_scatter(results.scored, results.line, "score").data
    assert list(points["table_fitted"]) == list(TABLE["red"])


def test_write_bundle_with_predictors_named_like_dimensions_stores_each():
    names = {"red": "chain", "green": "a/b", "blue": "a_b", "skin_tone": "."}
    table = TABLE.rename(columns=names)
    fit = fit_regression("ratings", table, AnalysisOptions(chains=2, draws=300), list(names.values()))
    members = read_zip_members(write_bundle(table, {"ratings": fit}, {}, []))
    with h5netcdf.File(io.BytesIO(members["ratings_posterior.nc"])) as file:
        for name, variable_name in {"chain": "table_chain", "a/b": "a_b", "a_b": "table_a_b", ".": "table_."}.items():
            assert np.array_equal(file["posterior"][variable_name], fit.draws[name])


@pytest.mark.parametrize("scale", [1e160, 1e-160])
@pytest.mark.parametrize("column", ["score", "age"])
def test_analyse_outcome_with_extreme_magnitude_raises_error_with_column(column, scale):
    table = TABLE.assign(**{column: TABLE["red"] * scale})
    with pytest.raises(InputError, match=rf"largest magnitude in {column} is \S+e[-+]1\d\d \(\d+\.png\)"):
        analyse_table(table, predictors=["age"] if column == "age" else [])


def test_analyse_outcome_with_scores_that_differ_by_rounding_treats_them_as_constant():
    results = analyse_table(TABLE.assign(score=np.resize([0.3, 0.1 + 0.2], len(TABLE))))
    assert results.scored["score"].nunique() == 1


def test_compute_group_statistics_with_underflowing_group_omits_its_entropy():
    scores = TABLE["score"].where(TABLE["gender"] == "man", TABLE["score"] * 1e-200)
    statistics = compute_group_statistics(analyse_table(TABLE[["gender"]].assign(score=scores)))
    assert list(statistics["entropy"].isna()) == [False, True]


def test_fit_trees_with_small_scores_finds_same_splits():
    expected = fit_trees(TABLE, ["red"], 0).splits
    assert fit_trees(TABLE.assign(score=TABLE["score"] * 2.0**-80), ["red"], 0).splits.equals(expected)


def test_fit_regression_with_paper_priors_and_tiny_scores_raises_input_error():
    table = TABLE.assign(score=TABLE["score"] * 1e-32)
    with pytest.raises(InputError, match="--priors scaled"):
        fit_regression("ratings", table, AnalysisOptions(priors="paper", chains=2, draws=100), ["skin_tone"])
