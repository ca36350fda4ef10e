"""From a stored `Checkpoint` to a loaded backend. These functions run in jobs and commands, never in a web request."""

import functools
import hashlib
import tempfile
from collections.abc import Iterator

from django.conf import settings
from django.core.files.storage import default_storage

from faceaudit.exceptions import InputError
from faceaudit.lib.http_client import MEGABYTE, download_file
from faceaudit.lib.progress import Progress
from faceaudit.lib.storage import read_bytes, write_bytes
from scoring.backends import registry
from scoring.backends.base import ModelSource, ScorerBackend, Task
from scoring.backends.huggingface import model_files
from scoring.backends.options import ScoringOptions
from scoring.backends.stylegan.catalogue import CONTROLS, MAX_CHECKPOINT_BYTES, get_model_family
from scoring.backends.stylegan.weights import Weights, generate_seeded_weights
from scoring.models import Checkpoint, Scorer, Scoring
from scoring.scorer_identity import get_nclx_identity


def prepare_checkpoint(checkpoint: Checkpoint) -> Iterator[Progress]:
    """Download or convert the model's files, unless this machine has them already."""
    if checkpoint.kind == Checkpoint.Kind.HUB:
        yield from _prepare_hub_model(checkpoint)
    elif checkpoint.task == Task.DISCRIMINATOR and not checkpoint.weights_sha256:
        yield from _prepare_discriminator(checkpoint)


def get_model_source(checkpoint: Checkpoint) -> ModelSource:
    """`checkpoint` must have been prepared on this machine."""
    details = checkpoint.details
    if checkpoint.kind == Checkpoint.Kind.HUB:
        from scoring.backends.huggingface.hub import get_snapshot_directory

        location = str(get_snapshot_directory(details["repo_id"], details["revision"]))
    elif checkpoint.kind == Checkpoint.Kind.DIRECTORY:
        location = details["directory"]
    elif checkpoint.task == Task.FUNCTION:
        location = checkpoint.name
    else:
        location = checkpoint.weights_name
    return ModelSource(checkpoint.task, checkpoint.name, checkpoint.weights_sha256, location)


def load_backend(checkpoint: Checkpoint, options: ScoringOptions, precision: str = registry.FLOAT32) -> ScorerBackend:
    source = get_model_source(checkpoint)
    if source.task == Task.FUNCTION:
        # Not cached: it costs nothing to create, and the function may have been imported again.
        return registry.create_backend(source, options, precision, read_bytes)
    return _create_cached_backend(source, options, precision, checkpoint.pk)


def load_scorer_backend(scoring: Scoring, scorer: Scorer) -> ScorerBackend:
    """Return the backend that gave the scorer's stored scores, or raise if the model is now another."""
    assert scoring.checkpoint is not None
    backend = load_backend(scoring.checkpoint, scoring.get_options(), scorer.precision)
    if scorer.identity not in (backend.identity, get_nclx_identity(backend.identity)):
        raise InputError(f"{scoring.checkpoint} has changed since it gave the stored scores. Start a new scoring.")
    return backend


@functools.lru_cache(maxsize=1)
def _create_cached_backend(
    source: ModelSource, options: ScoringOptions, precision: str, checkpoint_id: int
) -> ScorerBackend:
    """Kept between a job's chunks. `checkpoint_id` tells apart directories that differ only in their settings."""
    return registry.create_backend(source, options, precision, read_bytes)


def _prepare_hub_model(checkpoint: Checkpoint) -> Iterator[Progress]:
    from scoring.backends.huggingface import hub

    repo_id, revision, file_sizes = (checkpoint.details[key] for key in ("repo_id", "revision", "file_sizes"))
    text = f"Downloading {checkpoint.name} ({checkpoint.download_summary}), in MB"
    for byte_count in hub.download_model(repo_id, revision, file_sizes):
        yield Progress(byte_count // MEGABYTE, sum(file_sizes.values()) // MEGABYTE, text, resumable=False)
    if not checkpoint.weights_sha256:
        directory = hub.get_snapshot_directory(repo_id, revision)
        checkpoint.weights_sha256 = model_files.hash_weights(directory, checkpoint.name)
        checkpoint.save(update_fields=["weights_sha256"])


def _prepare_discriminator(checkpoint: Checkpoint) -> Iterator[Progress]:
    # It imports torch, which a function's scoring does not need.
    from scoring.backends.stylegan.checkpoint_reader import read_checkpoint

    yield Progress(0, 1, f"Reading {checkpoint.name}", resumable=False)
    if checkpoint.kind == Checkpoint.Kind.FILE:
        with default_storage.open(checkpoint.upload_name) as upload:
            _store_weights(checkpoint, *read_checkpoint(upload, checkpoint.name))
        default_storage.delete(checkpoint.upload_name)
        return
    prepared = Checkpoint.objects.filter(kind=checkpoint.kind, name=checkpoint.name).exclude(weights_sha256="").first()
    if prepared:
        checkpoint.file_sha256, checkpoint.weights_sha256 = prepared.file_sha256, prepared.weights_sha256
        checkpoint.save(update_fields=["file_sha256", "weights_sha256", "note"])
    elif checkpoint.kind == Checkpoint.Kind.CONTROL:
        _store_weights(checkpoint, generate_seeded_weights(*CONTROLS[checkpoint.name]))
    else:
        family = get_model_family(checkpoint.name)
        url = f"{settings.OFFICIAL_MODELS_URL}/{family}/versions/1/files/{checkpoint.name}.pkl"
        with tempfile.TemporaryFile(dir=settings.FACEAUDIT_HOME) as file:
            yield from download_file(url, file, checkpoint.name, MAX_CHECKPOINT_BYTES, "give that file as the model")
            checkpoint.file_sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            _store_weights(checkpoint, *read_checkpoint(file, checkpoint.name))


def _store_weights(checkpoint: Checkpoint, weights: Weights, note: str = "") -> None:
    checkpoint.weights_sha256, checkpoint.note = weights.sha256, note
    write_bytes(checkpoint.weights_name, weights.to_safetensors())
    checkpoint.save(update_fields=["file_sha256", "weights_sha256", "note"])
