import os
import subprocess
import sys
import threading

import nutpie
import pytest

from analysis.options import AnalysisOptions
from analysis.stats.bayesian import compilation
from analysis.stats.bayesian.compilation import get_compiled_model, start_compiling
from analysis.stats.regression import fit_regression
from annotation.questions import SCALE_KEYS
from tests.support.audit_tables import simulate_audit_table


@pytest.fixture
def empty_model_cache(monkeypatch):
    monkeypatch.setattr(compilation, "_compiled_models", {})


def test_fit_regression_with_fewer_or_collinear_predictors_compiles_nothing_more(monkeypatch):
    get_compiled_model("ratings", len(SCALE_KEYS))
    monkeypatch.setattr(nutpie, "compile_pymc_model", lambda *arguments, **options: pytest.fail("compiled again"))
    table = simulate_audit_table().assign(femininity=lambda table: 8 - table["masculinity"])
    for predictors in (["red", "skin_tone"], ["skin_tone", "masculinity", "femininity", "red"]):
        fit = fit_regression("ratings", table, AnalysisOptions(chains=2, draws=1000), predictors)
        assert list(fit.draws) == ["intercept", *predictors, "sigma"]
        assert list(fit.summary.loc[["red", "skin_tone"], "mean"]) == pytest.approx([0.5, -3], rel=0.1)


def test_get_compiled_model_with_more_predictors_than_paper_builds_model_of_that_size(monkeypatch, empty_model_cache):
    monkeypatch.setattr(nutpie, "compile_pymc_model", lambda model, **options: model)
    assert [get_compiled_model("ratings", count)["t"].type.shape for count in (1, 7, 9)] == [(7,), (7,), (9,)]


def test_get_compiled_model_during_background_compilation_waits_only_for_own_model(monkeypatch, empty_model_cache):
    compiled_names = []
    has_started, may_finish = threading.Event(), threading.Event()

    def compile_model(model, slope_count):
        compiled_names.append(model)
        if model == "ratings":
            has_started.set()
            assert may_finish.wait(30)
        return f"compiled {model}"

    monkeypatch.setattr(compilation, "_compile_model", compile_model)
    thread = start_compiling(["colour", "ratings"])
    assert has_started.wait(30)
    assert get_compiled_model("colour", 3) == "compiled colour"
    assert thread.is_alive()
    threading.Timer(0.1, may_finish.set).start()
    assert get_compiled_model("ratings", 2) == "compiled ratings"
    thread.join()
    assert compiled_names == ["colour", "ratings"]


def test_report_modules_without_regression_do_not_import_pymc():
    script = """
import sys, django, pandas
django.setup()
import analysis.jobs, analysis.tasks
from analysis.options import AnalysisOptions
from analysis.stats.regression import fit_regression
fit_regression("colour", pandas.DataFrame({"score": range(100)}), AnalysisOptions())
print(*sys.modules)
"""
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "faceaudit.settings"}
    imported_modules = set(subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split())
    assert "analysis.stats.collapsed_sampler" in imported_modules
    assert not imported_modules & {"pymc", "pytensor", "nutpie"}
