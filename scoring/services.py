"""Registering models and requesting scores. Nothing here imports torch or transformers."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.utils import timezone

from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.images.processing.cropping import get_default_padding
from faceaudit.jobs.models import Job
from faceaudit.jobs.services import create_job, retry_job
from faceaudit.lib.db import lock_row
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.projects.models import Project
from scoring.backends import python_callable, registry
from scoring.backends.base import Task
from scoring.backends.huggingface import model_files
from scoring.backends.huggingface.catalogue import HUB_PREFIX
from scoring.backends.options import ScoringOptions, find_label_indices, parse_options
from scoring.backends.stylegan.catalogue import CONTROLS, OFFICIAL, validate_checkpoint_size
from scoring.models import Checkpoint, Scoring


class LicenceNotAcceptedError(InputError):
    pass


def is_model_name(text: str) -> bool:
    return text in (*CONTROLS, *OFFICIAL) or text.startswith((HUB_PREFIX, python_callable.PLUGIN_PREFIX))


def register_named_model(project: Project, name: str, *, accept_licence: bool = False) -> Checkpoint:
    """Register a model that any editor may ask for: from NVIDIA, the hub or an entry point, or a control."""
    if name.startswith(python_callable.FUNCTION_PREFIX):
        raise InputError("A Python function runs only from the shell, or from an entry point that is installed.")
    if not is_model_name(name):
        raise InputError(f"“{name}” is not a known model. The models are {list_model_names()}.")
    if name.startswith(HUB_PREFIX):
        return _register_hub_model(project, name)
    if name.startswith(python_callable.PLUGIN_PREFIX):
        digest = python_callable.compute_plugin_digest(name)
        return _get_or_create_version(project, Checkpoint.Kind.PLUGIN, name, {"task": Task.FUNCTION}, digest)
    kind = Checkpoint.Kind.CONTROL if name in CONTROLS else Checkpoint.Kind.OFFICIAL
    with transaction.atomic():
        lock_row(project)
        checkpoint = project.checkpoints.filter(name=name, kind=kind).first()
        if checkpoint:
            return checkpoint
        if kind == Checkpoint.Kind.CONTROL:
            return project.checkpoints.create(name=name, kind=kind)
        if not accept_licence:
            raise LicenceNotAcceptedError(f"{name} is NVIDIA's. Accept its licence to download it.")
        return project.checkpoints.create(name=name, kind=kind, licence_accepted=timezone.now())


def list_model_names() -> str:
    return ", ".join([f"{HUB_PREFIX}ORG/NAME", *python_callable.list_plugins(), *OFFICIAL, *CONTROLS])


def register_checkpoint_file(project: Project, file: IO[bytes], name: str) -> Checkpoint:
    """Store a StyleGAN checkpoint, unopened, for `prepare_checkpoint` to read."""
    validate_checkpoint_size(file, name)
    digest = hashlib.sha256()
    for chunk in File(file).chunks(2**20):
        digest.update(chunk)
    with transaction.atomic():
        lock_row(project)
        checkpoint, _ = project.checkpoints.get_or_create(
            kind=Checkpoint.Kind.FILE, file_sha256=digest.hexdigest(), name=name
        )
    if not checkpoint.weights_sha256:
        default_storage.save(checkpoint.upload_name, file)
    return checkpoint


def register_model_directory(project: Project, directory: Path) -> Checkpoint:
    """Register a directory in Hugging Face's format. Only commands call this, since it reads the server's files."""
    directory = directory.resolve()
    name = directory.name
    model_files.select_model_files(model_files.list_file_names(directory, name), name)
    details = {
        **_describe_config(model_files.read_config(directory / model_files.CONFIG_FILE, name), name),
        "directory": str(directory),
        "settings_sha256": model_files.hash_settings(directory),
        "licence": model_files.read_licence(directory),
    }
    weights_sha256 = model_files.hash_weights(directory, name)
    return _get_or_create_version(project, Checkpoint.Kind.DIRECTORY, name, details, weights_sha256)


def register_function(project: Project, reference: str) -> Checkpoint:
    """Import a user's function. Only commands call this, since it runs the user's code."""
    digest = python_callable.import_function(reference)
    name = python_callable.get_function_model_name(reference)
    return _get_or_create_version(project, Checkpoint.Kind.FUNCTION, name, {"task": Task.FUNCTION}, digest)


def validate_options(checkpoint: Checkpoint, **raw_options: Any) -> ScoringOptions:
    """Parse the keyword arguments of `parse_options`, and check all that needs no loaded model."""
    options = parse_options(checkpoint.task, checkpoint.name, **raw_options)
    id_to_label = {int(index): label for index, label in checkpoint.details.get("labels", {}).items()}
    if id_to_label:
        find_label_indices(options.labels, id_to_label, checkpoint.name)
    return options


def resolve_framing(checkpoint: Checkpoint, framing: str | None) -> str:
    return registry.resolve_framing(checkpoint.task, checkpoint.name, framing)


@transaction.atomic
def request_scoring(
    image_set: ImageSet,
    checkpoint: Checkpoint,
    options: ScoringOptions | None = None,
    framing: str | None = None,
    *,
    inline: bool = False,
) -> Scoring:
    """Create a scoring and its job, which with `inline` the caller runs.

    The same request again returns the same scoring, and restarts its job if that had stopped.
    """
    if not (image_set.complete and image_set.has_files):
        raise InputError(f"{image_set} cannot be scored until its image files have been imported.")
    options = options or validate_options(checkpoint)
    framing = resolve_framing(checkpoint, framing)
    stored_options = options.to_json()
    identity = {
        "checkpoint": checkpoint,
        "input_range": options.input_range,
        "framing": framing,
        "padding": get_default_padding(framing),
        "options_digest": compute_fingerprint(stored_options) if stored_options else "",
    }
    lock_row(image_set)
    scoring = image_set.scorings.filter(**identity).first()
    if scoring is None:
        job = create_job(image_set.project, "score", f"Score {image_set} with {checkpoint}", inline=inline)
        return image_set.scorings.create(job=job, options=stored_options, **identity)
    if scoring.job and not inline:
        retry_job(scoring.job)
    return scoring


def submit_scoring(
    image_set: ImageSet,
    *,
    model: str | None,
    checkpoint: Any,
    accept_licence: bool,
    framing: str | None,
    **raw_options: Any,
) -> Scoring:
    """Queue the scoring that a form or an API request asks for, with a model's name or an uploaded `checkpoint`.

    `raw_options` are the keyword arguments of `parse_options`.
    """
    if bool(model) == bool(checkpoint):
        raise InputError("Choose either a model by its name or a checkpoint file.")
    if model:
        registered = register_named_model(image_set.project, model, accept_licence=accept_licence)
    else:
        registered = register_checkpoint_file(image_set.project, checkpoint, checkpoint.name)
    return request_scoring(image_set, registered, validate_options(registered, **raw_options), framing)


def requeue_outdated_scorings(project: Project) -> None:
    """Bring finished scorings up to date with added images and corrected crops. Only those are scored."""
    changed = Scoring.objects.filter(image_set__project=project, image_set__changed__isnull=False)
    finished = changed.filter(job__state=Job.State.DONE).exclude(image_set__imports__job__state__in=Job.ACTIVE_STATES)
    for scoring in finished.select_related("job", "image_set", "checkpoint"):
        if scoring.job and scoring.checkpoint and scoring.checkpoint.runs_on_workers and not scoring.complete:
            retry_job(scoring.job, [Job.State.DONE])


def preserve_function_scorings(image_set: ImageSet, previous_changed: datetime | None) -> None:
    """After an image is deleted, mark the function scorings that were complete at `previous_changed` as complete.

    They have a score for every remaining image, and `requeue_outdated_scorings` cannot run them.
    """
    scorings = image_set.scorings.filter(checkpoint__kind=Checkpoint.Kind.FUNCTION, job__state=Job.State.DONE)
    scorings.filter(set_changed=previous_changed).update(set_changed=image_set.changed)


def _register_hub_model(project: Project, name: str) -> Checkpoint:
    from scoring.backends.huggingface.hub import resolve_model

    model = resolve_model(name)
    details = _describe_config(model.config, name) | {"repo_id": model.repo_id, "revision": model.revision}
    with transaction.atomic():
        lock_row(project)
        return project.checkpoints.get_or_create(
            kind=Checkpoint.Kind.HUB,
            name=HUB_PREFIX + model.repo_id,
            details__revision=model.revision,
            defaults={"details": details | {"licence": model.licence, "file_sizes": model.file_sizes}},
        )[0]


def _describe_config(config: dict[str, Any], model_name: str) -> dict[str, Any]:
    return {"task": model_files.detect_task(config, model_name), "labels": config.get("id2label") or {}}


@transaction.atomic
def _get_or_create_version(
    project: Project, kind: Checkpoint.Kind, name: str, details: dict[str, Any], weights_sha256: str
) -> Checkpoint:
    lock_row(project)
    for checkpoint in project.checkpoints.filter(kind=kind, name=name, weights_sha256=weights_sha256):
        if checkpoint.details == details:
            return checkpoint
    return project.checkpoints.create(kind=kind, name=name, weights_sha256=weights_sha256, details=details)
