"""The collapsed models against the models as the paper writes them: python -m benchmarks sampling [PART ...]

The data are simulated, with predictors as collinear as the paper's. The part `nutpie` also uses the paper's own tables,
if they are in ../shared. Times include warm-up and exclude compilation.
"""

import logging
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import arviz
import numpy as np
import nutpie
import pandas as pd
import pymc as pm

from analysis.options import AnalysisOptions
from analysis.report.result_text import list_fit_notes
from analysis.stats.bayesian.compilation import get_compiled_model
from analysis.stats.collapsed_sampler import WARM_UP_COUNT, sample_posterior
from analysis.stats.design import DEFAULT_PREDICTORS
from analysis.stats.regression import TARGET_ACCEPTS, fit_regression
from benchmarks.inputs import simulate_table
from benchmarks.parts import select_parts

DEFAULT_OPTIONS = AnalysisOptions()
PAPER_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "grissom-2024"
PAPER_FILE_NAMES = {
    "colour": "Study2_GoogleFaces_full_unbalanced.csv",
    "ratings": "Study2_unbalanced_aggregated.csv",
}
PAPER_COLUMNS = {
    "discriminator_score": "score",
    "red_mean": "red",
    "green_mean": "green",
    "blue_mean": "blue",
    "SkintoneMean": "skin_tone",
    "HairMean": "hair_length",
    "AfrocentricMean": "afrocentricity",
    "AsiocentricMean": "asiocentricity",
    "EurocentricMean": "eurocentricity",
    "MasculinityMean": "masculinity",
    "FemininityMean": "femininity",
}
SAMPLE_OPTIONS = {"chains": DEFAULT_OPTIONS.chains, "draws": DEFAULT_OPTIONS.draws, "tune": WARM_UP_COUNT}


class SamplerResult(NamedTuple):
    min_ess: float
    seconds: float
    divergence_count: int

    @property
    def ess_per_second(self) -> float:
        return self.min_ess / self.seconds

    def __str__(self) -> str:
        return f"{self.ess_per_second:,.0f} effective samples a second, {self.divergence_count} divergent"


def build_paper_model(model_name: str, predictors: pd.DataFrame, response: np.ndarray) -> pm.Model:
    with pm.Model() as model:
        x, y = pm.Data("predictors", predictors.to_numpy()), pm.Data("response", response)
        if model_name == "colour":
            scales = pm.HalfStudentT("scales", 10, 1, shape=4)
            sigma = pm.HalfStudentT("sigma", 10, 1)
            intercept = pm.Normal("intercept", 0, scales[0])
            slopes = pm.Normal("slopes", 0, scales[1:], shape=3)
        else:
            # Masculinity and femininity share the last scale.
            scales = pm.HalfStudentT("scales", 10, 1, shape=6)[[0, 1, 2, 3, 4, 5, 5]]
            sigma = pm.HalfCauchy("sigma", 10)
            means = pm.Normal("means", 0, scales, shape=7)
            nu = pm.HalfCauchy("nu", 2)
            intercept = pm.Normal("intercept", 0, y.std())
            slopes = pm.StudentT("slopes", nu=nu, mu=means, sigma=scales, shape=7)
        pm.Normal("score", intercept + x @ slopes, sigma, observed=y)
    return model


def select_model_inputs(model_name: str, table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the predictors, centred for the ratings model, and the centred scores."""
    table = table[["score", *DEFAULT_PREDICTORS[model_name]]].dropna()
    predictors = table[DEFAULT_PREDICTORS[model_name]]
    if model_name != "colour":
        predictors = predictors - predictors.mean()
    return predictors, (table["score"] - table["score"].mean()).to_numpy()


def compute_min_ess(slopes: np.ndarray) -> float:
    """Return the smallest effective sample size in `slopes`, of shape (chains, draws, slopes)."""
    return min(arviz.ess(slopes[..., index]) for index in range(slopes.shape[-1]))


def time_sampler(model_name: str, predictors: pd.DataFrame, response: np.ndarray) -> SamplerResult:
    start_time = time.perf_counter()
    draws = sample_posterior(
        model_name, predictors, response, DEFAULT_OPTIONS.chains, DEFAULT_OPTIONS.draws, 0, TARGET_ACCEPTS[0]
    )
    seconds = time.perf_counter() - start_time
    return SamplerResult(compute_min_ess(draws.weights[..., 1:]), seconds, int(draws.diverging.sum()))


def print_comparison(label: str, result: SamplerResult, peer_name: str, trace: Any, peer_seconds: float) -> None:
    peer_ess = compute_min_ess(trace.posterior["slopes"].to_numpy())
    peer_result = SamplerResult(peer_ess, peer_seconds, int(trace.sample_stats["diverging"].sum()))
    print(f"{label}: {result}")
    print(f"  {result.ess_per_second / peer_result.ess_per_second:,.1f} times {peer_name} ({peer_result})")


def compare_with_nutpie(model_name: str) -> None:
    tables = {"simulated": simulate_table(1000)}
    if PAPER_DIRECTORY.is_dir():
        tables["the paper's"] = pd.read_csv(PAPER_DIRECTORY / PAPER_FILE_NAMES[model_name]).rename(
            columns=PAPER_COLUMNS
        )
    compiled_model = nutpie.compile_pymc_model(
        build_paper_model(model_name, *select_model_inputs(model_name, tables["simulated"]))
    )
    for table_name, table in tables.items():
        predictors, response = select_model_inputs(model_name, table)
        result = time_sampler(model_name, predictors, response)
        peer_model = compiled_model.with_data(predictors=predictors.to_numpy(), response=response)
        start_time = time.perf_counter()
        trace = nutpie.sample(peer_model, **SAMPLE_OPTIONS, seed=0, progress_bar=False)
        seconds = time.perf_counter() - start_time
        print_comparison(f"{model_name}, {table_name} {len(response):,} rows", result, "nutpie", trace, seconds)


def compare_with_pymc(model_name: str) -> None:
    inputs = select_model_inputs(model_name, simulate_table(1000))
    result = time_sampler(model_name, *inputs)
    with build_paper_model(model_name, *inputs):
        trace = pm.sample(**SAMPLE_OPTIONS, cores=2, random_seed=0, progressbar=False, compute_convergence_checks=False)
    seconds = trace.posterior.attrs["sampling_time"]
    print_comparison(f"{model_name}, simulated 1,000 rows", result, "PyMC's default", trace, seconds)


def time_row_counts(model_name: str) -> None:
    for row_count in (1000, 70_000, 700_000):
        inputs = select_model_inputs(model_name, simulate_table(row_count))
        print(f"{model_name}, {row_count:,} rows: {time_sampler(model_name, *inputs)}")


def time_paper_settings(model_name: str) -> None:
    start_time = time.perf_counter()
    fit = fit_regression(model_name, simulate_table(1042), AnalysisOptions(priors="paper", chains=10, draws=50_000))
    seconds = time.perf_counter() - start_time
    print(f"{model_name}, 10 x 50,000 draws: {seconds:.0f} s, {fit.divergence_count} divergent", *list_fit_notes(fit))


PARTS = {
    "nutpie": compare_with_nutpie,
    "pymc": compare_with_pymc,
    "rows": time_row_counts,
    "paper": time_paper_settings,
}


def main(part_names: list[str]) -> None:
    parts = select_parts(PARTS, part_names)
    warnings.simplefilter("ignore")
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    for model_name in DEFAULT_PREDICTORS:
        start_time = time.perf_counter()
        get_compiled_model(model_name, len(DEFAULT_PREDICTORS[model_name]))
        print(f"{model_name}: compiled in {time.perf_counter() - start_time:.1f} s")
        # The first run imports what reads a trace.
        sample_posterior(model_name, *select_model_inputs(model_name, simulate_table(100)), 2, 100, 0, 0.9)
        for run_part in parts.values():
            run_part(model_name)
