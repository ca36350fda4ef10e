"""Compile each PyMC model once a process. PyMC is imported only when a model is needed.

PyTensor caches a model's machine code on disk, but nutpie links it anew in each process, which takes seconds.
"""

import importlib
import sys
import threading
from collections.abc import Iterable
from typing import Any

from analysis.stats.design import DEFAULT_PREDICTORS

TRACE_VARIABLES = ["sigma", "intercept_sd", "slope_means", "slope_sds"]

# PyTensor's configuration is global, so only one thread compiles at a time.
_compile_lock = threading.Lock()
# {(model, slope count): nutpie's compiled model}
_compiled_models: dict[tuple[str, int], Any] = {}


def get_slope_count(model: str, predictor_count: int) -> int:
    """Return the size of the model that fits `predictor_count` predictors. The paper's size serves for any fewer."""
    return max(predictor_count, len(DEFAULT_PREDICTORS[model]))


def get_compiled_model(model: str, predictor_count: int) -> Any:
    """Return `model` for `nutpie.sample`. The first call compiles it, or waits for the thread that is compiling it."""
    key = model, get_slope_count(model, predictor_count)
    # A model that is ready must not wait for the compilation of another.
    if key not in _compiled_models:
        with _compile_lock:
            if key not in _compiled_models:
                _compiled_models[key] = _compile_model(*key)
    return _compiled_models[key]


def has_used_sampler() -> bool:
    """Return whether this process may have compiled a model, or started threads that a fork would lose."""
    return "nutpie" in sys.modules


def start_compiling(models: Iterable[str]) -> threading.Thread:
    """Start and return a thread that compiles `models`, at the paper's sizes."""
    # Two threads that import packages with import cycles at the same time can see them partly initialised.
    for module_name in ("nutpie", "pymc", "pytensor.link.numba.dispatch"):
        importlib.import_module(module_name)

    def compile_models() -> None:
        for model in models:
            get_compiled_model(model, len(DEFAULT_PREDICTORS[model]))

    # A daemon, so that neither Ctrl-C nor a worker's shutdown waits for it.
    thread = threading.Thread(target=compile_models, name="compile-models", daemon=True)
    thread.start()
    return thread


def _compile_model(model: str, slope_count: int) -> Any:
    import nutpie
    from pytensor import config

    from analysis.stats.bayesian.priors import MODEL_BUILDERS

    # By default, each compilation leaves its generated source in the temporary directory for good.
    with config.change_flags(generated_src_dir=str(config.base_compiledir / "sources")):
        return nutpie.compile_pymc_model(MODEL_BUILDERS[model](slope_count), var_names=TRACE_VARIABLES)
