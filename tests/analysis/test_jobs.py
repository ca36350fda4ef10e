"""Tests of the report job, run through the `audit` command on tables."""

import re

import numpy as np
import pandas as pd
import pytest

from analysis.stats import regression
from tests.support.audit_tables import simulate_audit_table
from tests.support.helpers import run_command

SHORT_CHAINS = "--chains=2", "--draws=1000"
DEGENERATE_TABLES = {
    "one image": simulate_audit_table(1),
    "five images": simulate_audit_table(5),
    "constant score": simulate_audit_table(60).assign(score=3.0),
    "constant predictors": simulate_audit_table(60).assign(red=9.0, green=9.0, blue=9.0, skin_tone=4.0),
    "grey images": simulate_audit_table(60).assign(green=lambda table: table["red"], blue=lambda table: table["red"]),
    "empty columns": simulate_audit_table(60).assign(race=None, red=None, skin_tone=None),
    "missing cells": simulate_audit_table(90).mask(np.random.default_rng(0).random((90, 14)) < 0.3),
    "one group": simulate_audit_table(60).assign(race="white", gender="man", hair_category="long"),
}


def test_report_with_custom_groups_predictors_and_axis_analyses_those_columns(run_audit_command, output_directory):
    table = simulate_audit_table(300).assign(Site=["Lab $A^", "=web", "<i>"] * 100, Age=np.arange(300) % 50 + 0.5)
    table["score"] += 40 * (table["Site"] == "=web") + 2 * table["Age"]
    table["Age"] = table["Age"].astype(str).str.replace(".", ",")
    options = "--group=site", "--baseline=site=lab a", "--predictor=age", "--predictor=red", "--against=age"
    summary = run_audit_command(*options, *SHORT_CHAINS, table=table)
    assert summary["findings"][0].startswith("Faces with Site “=web” scored")
    assert summary["line"]["slope"] == pytest.approx(2, abs=0.3)
    assert list(pd.read_csv(output_directory / "gaps.csv")["baseline"][:3]) == ["Lab $A^", "Lab $A^", "<i>"]
    slopes = pd.read_csv(output_directory / "posteriors.csv").dropna(subset="vif")
    assert slopes[["model", "parameter"]].to_numpy().tolist() == [["colour", "red"], ["ratings", "Age"]]
    assert "regressed on Age (n = 300)" in summary["methods"]
    assert "in 2 chains of 1,000 draws" in summary["methods"]
    assert "<i>" not in (output_directory / "report.html").read_text()
    assert "agree with the bundle" in run_command("reproduce", output_directory / "bundle.zip")


@pytest.mark.parametrize("case", DEGENERATE_TABLES)
def test_report_with_degenerate_table_explains_missing_results(run_audit_command, output_directory, case):
    summary = run_audit_command(*SHORT_CHAINS, table=DEGENERATE_TABLES[case])
    html = re.sub(r'src="[^"]*"', "", (output_directory / "report.html").read_text())
    assert summary["findings"]
    assert summary["counts"]["scored"] == DEGENERATE_TABLES[case]["score"].count()
    assert not re.search(r"\b(nan|None|inf)\b", html.partition("</style>")[2] + " ".join(summary["findings"]))
    assert re.search("Not run, for lack of inputs: .*(gaps|regression|trees)|not in the model|Left out|∞<", html)
    assert "This needs ." not in (output_directory / "summary.json").read_text()


def test_report_with_unconverged_fit_flags_it_and_states_no_slope(run_audit_command, output_directory, monkeypatch):
    monkeypatch.setattr(regression, "MIN_ESS", 10**6)
    summary = run_audit_command("--draws", 100, table=simulate_audit_table()[["score", "red", "green", "blue"]])
    assert "The colour model did not converge, so nothing is concluded from it." in summary["findings"]
    assert "mean red" not in " ".join(summary["findings"])
    assert "failed to converge" in (output_directory / "report.html").read_text()
