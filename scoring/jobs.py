"""The handlers of the scoring job and of its shards, which let other workers take a part."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain

from django.conf import settings
from django.db import transaction

from faceaudit.images.originals import FileChangedError
from faceaudit.images.processing.cropping import FACE_FRAMINGS
from faceaudit.images.services.faces import detect_faces
from faceaudit.jobs.models import Job, Worker
from faceaudit.jobs.services import create_job
from faceaudit.lib.progress import Progress
from faceaudit.lib.storage import read_bytes
from scoring.backends import registry
from scoring.backends.base import ScorerBackend
from scoring.batch_scorer import BatchScorer, ImageLoader
from scoring.checkpoints import get_model_source, load_backend, load_scorer_backend, prepare_checkpoint
from scoring.models import Scorer, Scoring
from scoring.scorer_identity import get_scorer_identity

MIN_SHARD_SIZE = 8


def run_scoring_job(job: Job) -> Iterator[Progress]:
    scoring = job.scoring
    is_inline = job.claim is None
    assert scoring.checkpoint is not None
    yield from prepare_checkpoint(scoring.checkpoint)
    scoring.set_changed = scoring.image_set.changed
    scoring.save(update_fields=["set_changed"])
    if scoring.framing in FACE_FRAMINGS:
        yield from detect_faces(scoring.image_set)
    loader = ImageLoader(scoring)
    is_new = scoring.scorer is None
    if scoring.scorer is None:
        yield Progress(0, len(loader.paths), "Loading the model", resumable=False)
        _assign_scorer(scoring, loader)
    assert scoring.scorer is not None
    backend = load_scorer_backend(scoring, scoring.scorer)
    if scoring.scorer.identity == backend.identity != get_scorer_identity(backend.identity, scoring.image_set):
        _store_scorer(scoring, backend, scoring.scorer.precision)
    batch_scorer = BatchScorer(scoring, backend, loader)
    # Not in each of a worker's chunks, where a function with random results would start again for ever.
    if (is_inline or is_new) and not backend.has_complete_identity and not batch_scorer.reproduces_stored_scores():
        _store_scorer(scoring, backend, scoring.scorer.precision, is_new_generation=True)
        batch_scorer = BatchScorer(scoring, backend, loader)

    yield from batch_scorer.score_stored_embeddings()
    pending_keys = batch_scorer.list_pending_keys()
    shard_count = 1 if is_inline else _create_shards(scoring, len(pending_keys))
    own_keys = batch_scorer.list_pending_keys(0, shard_count)
    yield batch_scorer.get_progress()
    yield from batch_scorer.score_images(own_keys)
    # The other shards from their far ends, in case one of their workers is slow or never comes.
    yield from batch_scorer.score_contested_images(sorted(set(pending_keys) - set(own_keys), reverse=True))
    Job.objects.filter(shard__scoring=scoring, state__in=(*Job.ACTIVE_STATES, *Job.STOPPED_STATES)).update(
        state=Job.State.DONE, claim=None
    )
    if loader.changed_paths:
        raise FileChangedError(*sorted(loader.changed_paths))


def run_shard_job(job: Job) -> Iterator[Progress]:
    shard = job.shard
    scoring = shard.scoring
    assert scoring.checkpoint is not None and scoring.scorer is not None
    yield from prepare_checkpoint(scoring.checkpoint)
    batch_scorer = BatchScorer(scoring, load_scorer_backend(scoring, scoring.scorer), ImageLoader(scoring))
    keys = batch_scorer.list_pending_keys(shard.number, shard.parts)
    active_parent = Job.objects.filter(scoring=scoring, state__in=Job.ACTIVE_STATES)
    for progress in chain([batch_scorer.get_progress()], batch_scorer.score_images(keys)):
        if not active_parent.exists():
            return
        yield progress


def _assign_scorer(scoring: Scoring, loader: ImageLoader) -> None:
    """The precision is settled once, so that every worker and every later image has the same."""
    assert scoring.checkpoint is not None
    options = scoring.get_options()
    precision = registry.FLOAT32
    if not settings.ALWAYS_FLOAT32:
        precision = registry.choose_precision(
            get_model_source(scoring.checkpoint), options, read_bytes, loader.load_sample
        )
    _store_scorer(scoring, load_backend(scoring.checkpoint, options, precision), precision)


def _store_scorer(scoring: Scoring, backend: ScorerBackend, precision: str, *, is_new_generation: bool = False) -> None:
    """Point the scoring at the project's newest scorer of this identity, or at a new one."""
    assert scoring.checkpoint is not None
    identity = {
        "project_id": scoring.image_set.project_id,
        "identity": get_scorer_identity(backend.identity, scoring.image_set),
        "framing": scoring.framing,
        "padding": scoring.padding,
    }
    generation = max(Scorer.objects.filter(**identity).values_list("generation", flat=True), default=0)
    if is_new_generation:
        generation += 1
    defaults = {
        "weights_sha256": scoring.checkpoint.weights_sha256,
        "input_range": scoring.input_range,
        "precision": precision,
        "resolution": backend.input_size,
        "description": asdict(backend.description),
    }
    scoring.scorer, _ = Scorer.objects.get_or_create(**identity, generation=generation, defaults=defaults)
    scoring.save(update_fields=["scorer"])


@transaction.atomic
def _create_shards(scoring: Scoring, pending_count: int) -> int:
    """Create a shard for each other live worker, and return the number of shards, this job's own included."""
    active_shard = scoring.shards.filter(job__state__in=Job.ACTIVE_STATES).first()
    if active_shard:
        return active_shard.parts
    # Once a shard has failed, another would too.
    if scoring.shards.filter(job__state__in=Job.STOPPED_STATES).exists():
        return 1
    shard_count = max(1, min(Worker.filter_alive("scoring").count(), pending_count // MIN_SHARD_SIZE))
    for index in range(1, shard_count):
        title = f"{scoring.job}, part {index + 1} of {shard_count}"
        job = create_job(scoring.image_set.project, "score_share", title)
        scoring.shards.create(job=job, number=index, parts=shard_count)
    return shard_count
