"""A user's Python function as a `ScorerBackend`.

A function from a file or module runs only in the process that imported it for the user, through `import_function`.
Other processes, such as workers, run only the entry points that an administrator installed.
"""

import hashlib
import importlib.machinery
import importlib.util
import inspect
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from faceaudit.exceptions import InputError
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_truncated_list
from scoring.backends.base import DEFAULT_OUTCOME, MAX_OUTCOMES, BatchScores, ModelSource, Outcome, ScorerDescription

FUNCTION_PREFIX, PLUGIN_PREFIX = "python:", "plugin:"
ENTRY_POINT_GROUP = "faceaudit.scorers"

ScoringFunction = Callable[[list[Image.Image]], Any]

# By the digest of their code.
_imported_functions: dict[str, ScoringFunction] = {}


def list_plugins() -> list[str]:
    """Return the model names of the installed entry points. None is imported."""
    return sorted(PLUGIN_PREFIX + name for name in entry_points(group=ENTRY_POINT_GROUP).names)


def import_function(reference: str) -> str:
    """Import python:FILE.py:FUNCTION or python:MODULE:FUNCTION for this process. Return the digest of its code."""
    location, _, function_name = reference.removeprefix(FUNCTION_PREFIX).rpartition(":")
    if not location or not function_name:
        raise InputError(f"“{reference}” should be python:FILE.py:FUNCTION or python:MODULE:FUNCTION.")
    try:
        module = _run_file(Path(location).expanduser()) if location.endswith(".py") else _import_module(location)
    except (Exception, SystemExit) as error:
        raise InputError(f"{location} could not be imported: {type(error).__name__}: {error}") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        names = [name for name, value in vars(module).items() if inspect.isfunction(value)]
        name_list = format_truncated_list(names) or "none"
        raise InputError(f"{location} has no function “{function_name}”. Its functions are: {name_list}.")
    digest = compute_fingerprint([function_name, sorted(_hash_source_files(module))])
    _imported_functions[digest] = function
    return digest


def get_function_model_name(reference: str) -> str:
    """Return a reference for `import_function` without its file's directory."""
    return FUNCTION_PREFIX + Path(reference.removeprefix(FUNCTION_PREFIX)).name


def compute_plugin_digest(model_name: str) -> str:
    """Return a digest of an entry point's target, version and module file, without running any of its code."""
    entry_point = _get_entry_point(model_name)
    distribution = entry_point.dist
    version = distribution.version if distribution else ""
    return compute_fingerprint([entry_point.value, version, _hash_module_file(entry_point.module)])


class FunctionBackend:
    input_size: int | None = None
    resizes_input = True
    has_complete_identity = False
    batch_size = 8
    runtime = ""

    def __init__(self, source: ModelSource, function: ScoringFunction | None = None) -> None:
        """Without `function`, it is the one that `source` refers to."""
        self.name, self.function = source.name, _get_function(source) if function is None else function
        self.identity = compute_fingerprint(["python", source.sha256])
        self.description = self._describe_outcomes([])

    def prepare_image(self, pixels: np.ndarray) -> np.ndarray:
        return pixels

    def score_batch(self, images: Sequence[np.ndarray]) -> BatchScores:
        try:
            result = self.function([Image.fromarray(pixels) for pixels in images])
        except SystemExit as error:
            raise RuntimeError(f"the function called exit({error.code})") from error
        # A data frame is a mapping of columns too, but a series is one outcome.
        is_mapping = isinstance(result, Mapping) or hasattr(result, "columns")
        columns = dict(result.items()) if is_mapping else {DEFAULT_OUTCOME: result}
        if not 1 <= len(columns) <= MAX_OUTCOMES:
            raise ValueError(f"it returned {len(columns):,} outcomes, and a scoring takes 1 to {MAX_OUTCOMES}")
        scores = {str(name): _convert_to_list(values) for name, values in columns.items()}
        if not self.description.outcomes:
            self.description = self._describe_outcomes(list(scores))
        return scores

    def _describe_outcomes(self, names: list[str]) -> ScorerDescription:
        """The function's optional attribute `outcomes` is {name: {"unit": text, "higher_means": text}}."""
        declared = getattr(self.function, "outcomes", {})
        outcomes = []
        # The column `score` is always the first outcome.
        for name in sorted(names, key=lambda name: name != DEFAULT_OUTCOME):
            fields = declared.get(name, {})
            outcomes.append(Outcome(name, str(fields.get("unit", "")), str(fields.get("higher_means", ""))))
        return ScorerDescription(outcomes, output="the values that it returned", preprocessing="and passed to it")


def _convert_to_list(values: Any) -> list[float]:
    """Accept a list, array, series or tensor of shape (image,) or (image, 1)."""
    if values is None:
        raise TypeError("it returned None, and not a number for each image")
    array = np.asarray(values.tolist() if hasattr(values, "tolist") else list(values), dtype=float)
    if array.shape[1:] not in ((), (1,)):
        raise ValueError(f"it returned an array of shape {array.shape}; return several outcomes as a dict of lists")
    return array.reshape(-1).tolist()


def _get_function(source: ModelSource) -> ScoringFunction:
    if source.location.startswith(PLUGIN_PREFIX):
        if compute_plugin_digest(source.location) != source.sha256:
            raise InputError(f"{source.name} has changed since this scoring was requested. Start a new scoring.")
        return _get_entry_point(source.location).load()
    if source.sha256 not in _imported_functions:
        raise InputError(f"{source.name} runs only from its user's own shell. Run the same command again there.")
    return _imported_functions[source.sha256]


def _get_entry_point(model_name: str) -> Any:
    if model_name not in list_plugins():
        raise InputError(
            f"{model_name} is not installed. Installed scorers: {format_truncated_list(list_plugins()) or 'none'}."
        )
    return entry_points(group=ENTRY_POINT_GROUP)[model_name.removeprefix(PLUGIN_PREFIX)]


def _add_import_path(directory: Path) -> None:
    """Let the user's code import its neighbours. They come last, so none can shadow an installed package."""
    if str(directory) not in sys.path:
        sys.path.append(str(directory))


def _run_file(path: Path) -> types.ModuleType:
    """Compile the source itself: cached bytecode may be that of an earlier edit."""
    path = path.resolve()
    module = types.ModuleType(f"faceaudit_scorer_{path.stem}")
    module.__file__ = str(path)
    _add_import_path(path.parent)
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _import_module(name: str) -> types.ModuleType:
    _add_import_path(Path.cwd())
    return importlib.import_module(name)


def _hash_module_file(module_name: str) -> str:
    """Locate a module without importing its parent packages, and return the SHA-256 of its file if it has one."""
    top_level, *submodules = module_name.split(".")
    spec = importlib.util.find_spec(top_level)
    for name in submodules:
        search_path = list(spec.submodule_search_locations or []) if spec else []
        spec = importlib.machinery.PathFinder.find_spec(name, search_path)
    return (
        hashlib.sha256(Path(spec.origin).read_bytes()).hexdigest() if spec and spec.has_location and spec.origin else ""
    )


def _hash_source_files(root: types.ModuleType) -> list[str]:
    """Return the SHA-256 of the module's file, and of each file below its directory that its globals lead to."""
    root_file = getattr(root, "__file__", None)
    if root_file is None:
        return [root.__name__]
    directory = Path(root_file).parent
    modules, pending = {Path(root_file): root}, [root]
    while pending:
        for value in list(vars(pending.pop()).values()):
            is_definition = inspect.ismodule(value) or inspect.isfunction(value) or inspect.isclass(value)
            module = inspect.getmodule(value) if is_definition else None
            if module is None or not vars(module).get("__file__"):
                continue
            path = Path(vars(module)["__file__"])
            is_local = path.is_relative_to(directory) and not path.is_relative_to(sys.base_prefix)
            if is_local and "site-packages" not in path.relative_to(directory).parts and path not in modules:
                modules[path] = module
                pending.append(module)
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in modules]
