"""Loading the `model` argument of `faceaudit.score_images`, without registering it in a project."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tqdm import tqdm

from faceaudit.exceptions import InputError
from scoring.backends import python_callable, registry
from scoring.backends.base import ModelSource, ScorerBackend, Task
from scoring.backends.huggingface import model_files
from scoring.backends.huggingface.catalogue import HUB_PREFIX
from scoring.backends.options import ScoringOptions
from scoring.backends.python_callable import FUNCTION_PREFIX, PLUGIN_PREFIX, FunctionBackend, ScoringFunction
from scoring.backends.stylegan.catalogue import CONTROLS, OFFICIAL
from workflow.python_api.arguments import PathArgument

if TYPE_CHECKING:
    from scoring.backends.stylegan.weights import Weights

# Seconds before a progress bar appears.
PROGRESS_DELAY = 2


class ResolvedModel(NamedTuple):
    task: Task
    name: str
    # Follows the name in the column `scorer`, such as "@1a2b3c4".
    version_suffix: str
    # Downloads and loads the weights.
    load_backend: Callable[[ScoringOptions], ScorerBackend]


def resolve_model(model: PathArgument | ScoringFunction, *, progress: bool) -> ResolvedModel:
    """Identify `model` without loading its weights, so that its options can be validated first."""
    if callable(model):
        name = FUNCTION_PREFIX + getattr(model, "__name__", type(model).__name__)
        source = ModelSource(Task.FUNCTION, name, "", "")
        return ResolvedModel(Task.FUNCTION, name, "", lambda options: FunctionBackend(source, model))
    reference = str(model)
    if reference.startswith((FUNCTION_PREFIX, PLUGIN_PREFIX)):
        return _resolve_function(reference)
    if reference.startswith(HUB_PREFIX):
        return _resolve_hub_model(reference, progress)
    if reference in CONTROLS:
        from scoring.backends.stylegan.weights import generate_seeded_weights

        return _resolve_weights(
            reference, " (untrained control)", lambda: generate_seeded_weights(*CONTROLS[reference])
        )
    path = Path(model).expanduser()
    if path.is_dir():
        return _resolve_directory(path.resolve())
    if path.is_file():
        return _resolve_weights(path.name, "", lambda: _read_weights(path))
    if reference in OFFICIAL:
        raise InputError(
            f"{reference} is NVIDIA's, and has a licence to accept. Download {reference}.pkl and pass its path as "
            "model, or use the command `faceaudit score`."
        )
    hint = f" For a model on Hugging Face, write hf:{reference}." if reference.count("/") == 1 else ""
    raise InputError(
        f"“{reference}” is neither a file nor a known model.{hint} model takes a function, a path, "
        f"{', '.join([f'{HUB_PREFIX}ORG/NAME', *python_callable.list_plugins(), *CONTROLS])}."
    )


def _create_backend(source: ModelSource, options: ScoringOptions, weights: bytes = b"") -> ScorerBackend:
    return registry.create_backend(source, options, registry.FLOAT32, lambda location: weights)


def _resolve_function(reference: str) -> ResolvedModel:
    if reference.startswith(PLUGIN_PREFIX):
        name, digest = reference, python_callable.compute_plugin_digest(reference)
    else:
        name, digest = python_callable.get_function_model_name(reference), python_callable.import_function(reference)
    source = ModelSource(Task.FUNCTION, name, digest, name)
    return ResolvedModel(Task.FUNCTION, name, f" (code {digest[:7]})", lambda options: _create_backend(source, options))


def _resolve_directory(directory: Path) -> ResolvedModel:
    name = directory.name
    model_files.select_model_files(model_files.list_file_names(directory, name), name)
    task = model_files.detect_task(model_files.read_config(directory / model_files.CONFIG_FILE, name), name)
    source = ModelSource(task, name, model_files.hash_weights(directory, name), str(directory))
    return ResolvedModel(
        task, name, f" (weights {source.sha256[:7]})", lambda options: _create_backend(source, options)
    )


def _resolve_hub_model(reference: str, progress: bool) -> ResolvedModel:
    from scoring.backends.huggingface import hub

    model = hub.resolve_model(reference)
    name, task = HUB_PREFIX + model.repo_id, model_files.detect_task(model.config, reference)

    def load_backend(options: ScoringOptions) -> ScorerBackend:
        total_bytes = sum(model.file_sizes.values())
        with tqdm(
            desc=name, total=total_bytes, unit="B", unit_scale=True, delay=PROGRESS_DELAY, disable=not progress
        ) as bar:
            for byte_count in hub.download_model(model.repo_id, model.revision, model.file_sizes):
                bar.update(byte_count - bar.n)
        directory = hub.get_snapshot_directory(model.repo_id, model.revision)
        return _create_backend(
            ModelSource(task, name, model_files.hash_weights(directory, name), str(directory)), options
        )

    return ResolvedModel(task, name, f"@{model.revision[:7]}", load_backend)


def _resolve_weights(name: str, version_suffix: str, load_weights: Callable[[], Weights]) -> ResolvedModel:
    def load_backend(options: ScoringOptions) -> ScorerBackend:
        weights = load_weights()
        source = ModelSource(Task.DISCRIMINATOR, name, weights.sha256, name)
        return _create_backend(source, options, weights.to_safetensors())

    return ResolvedModel(Task.DISCRIMINATOR, name, version_suffix, load_backend)


def _read_weights(path: Path) -> Weights:
    from scoring.backends.stylegan.checkpoint_reader import read_checkpoint

    with path.open("rb") as file:
        weights, note = read_checkpoint(file, path.name)
    if note:
        warnings.warn(note, stacklevel=1)
    return weights
