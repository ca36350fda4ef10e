"""Scoring a set's images with a backend: decoding on threads, running batches, and storing the results."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from faceaudit.images.originals import FileChangedError, read_original
from faceaudit.images.processing.cropping import extract_stored_crop
from faceaudit.images.processing.decoding import decode_image
from faceaudit.images.selectors import get_cached_crops_dataframe
from faceaudit.lib.concurrency import CPU_COUNT, map_concurrently
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.progress import Progress
from scoring.backends.base import BatchScores, EmbeddingBackend, ScorerBackend, ScorerDescription
from scoring.backends.validation import convert_to_rows, run_isolating_errors
from scoring.measures.colour import MEASURE_RANGES, measure_colour
from scoring.models import Embedding, Score, Scorer, Scoring
from scoring.scorer_identity import get_nclx_identity

SECONDS_PER_COMMIT = 0.5
EMBEDDINGS_PER_COMMIT = 2000
VECTOR_DTYPE = "<f4"
# How many stored scores a function must give again, and within what relative error, to count as unchanged.
VERIFIED_SCORE_COUNT, VERIFICATION_TOLERANCE = 4, 1e-4


class CropKey(NamedTuple):
    image_sha256: str
    crop: str


class PreparedImage(NamedTuple):
    key: CropKey
    colour: dict[str, float]
    model_input: Any


class ImageLoader:
    """The distinct crops of a scoring's images."""

    def __init__(self, scoring: Scoring) -> None:
        self.project_id, self.padding = scoring.image_set.project_id, scoring.padding
        images = get_cached_crops_dataframe(scoring.image_set, scoring.framing)
        keys = map(CropKey, images["sha256"].tolist(), images["crop"].tolist(), strict=True)
        self.paths: dict[CropKey, str] = dict(sorted(zip(keys, images.index.tolist(), strict=True)))
        # Files that were imported in place and have changed since.
        self.changed_paths: set[str] = set()

    def load_pixels(self, key: CropKey, resolution: int | None) -> np.ndarray | None:
        try:
            return extract_stored_crop(
                decode_image(read_original(self.project_id, key.image_sha256)), key.crop, resolution, self.padding
            )
        except FileChangedError as error:
            self.changed_paths.update(error.paths)
            return None

    def load_sample(self, resolution: int | None, image_count: int) -> list[np.ndarray]:
        """Return the first images by digest, which is a repeatable random sample."""
        images = map_concurrently(lambda key: self.load_pixels(key, resolution), list(self.paths)[:image_count])
        return [pixels for pixels in images if pixels is not None]

    def prepare_images(self, keys: Iterable[CropKey], backend: ScorerBackend) -> Iterator[PreparedImage]:
        """Decode, frame and preprocess on threads, ahead of the model."""

        def prepare_image(key: CropKey) -> PreparedImage | None:
            pixels = self.load_pixels(key, get_framing_resolution(backend))
            if pixels is None:
                return None
            return PreparedImage(key, measure_colour(pixels), backend.prepare_image(pixels))

        return filter(None, map_concurrently(prepare_image, keys, buffer_size=max(2 * backend.batch_size, CPU_COUNT)))


class BatchScorer:
    def __init__(self, scoring: Scoring, backend: ScorerBackend, loader: ImageLoader) -> None:
        assert scoring.scorer is not None
        self.scorer, self.backend, self.loader = scoring.scorer, backend, loader
        self.model_name = scoring.checkpoint.name if scoring.checkpoint else ""
        self.encoder = ""
        if isinstance(backend, EmbeddingBackend):
            self.encoder = compute_fingerprint([backend.encoder_identity, scoring.padding])
            if self.scorer.identity == get_nclx_identity(backend.identity):
                self.encoder = get_nclx_identity(self.encoder)
        self.scored_keys: set[CropKey] = set()
        self.last_score_id = 0
        self.unsaved_scores: list[Score] = []
        self.unsaved_embeddings: list[Embedding] = []

    def get_progress(self) -> Progress:
        return Progress(len(self.scored_keys), len(self.loader.paths), "Scoring")

    def list_pending_keys(self, shard_index: int = 0, shard_count: int = 1) -> list[CropKey]:
        self._load_new_scores()
        return [key for key in list(self.loader.paths)[shard_index::shard_count] if key not in self.scored_keys]

    def score_stored_embeddings(self) -> Iterator[Progress]:
        """Score the pending images that have an embedding. No image is read."""
        pending_keys = set(self.list_pending_keys())
        if not pending_keys or not isinstance(self.backend, EmbeddingBackend):
            return
        embeddings = Embedding.objects.filter(project=self.loader.project_id, encoder=self.encoder)
        ids = [pk for pk, *key in embeddings.values_list("pk", "image_sha256", "crop") if tuple(key) in pending_keys]
        for batch_ids in batched(ids, EMBEDDINGS_PER_COMMIT):
            rows = list(
                Embedding.objects.filter(pk__in=batch_ids).values("image_sha256", "crop", "vector", *MEASURE_RANGES)
            )
            vectors = np.stack([np.frombuffer(row.pop("vector"), VECTOR_DTYPE) for row in rows])
            for row, values in zip(
                rows, self._validate_scores(self.backend.score_embeddings(vectors), len(rows)), strict=True
            ):
                self._add_score(row, values)
            self._save_rows()
            yield self.get_progress()

    def score_images(self, keys: Sequence[CropKey]) -> Iterator[Progress]:
        last_save_time = time.monotonic()
        try:
            for batch in batched(self.loader.prepare_images(keys, self.backend), self.backend.batch_size):
                self._score_batch(batch)
                if time.monotonic() - last_save_time > SECONDS_PER_COMMIT:
                    self._save_rows()
                    yield self.get_progress()
                    last_save_time = time.monotonic()
        finally:
            self._save_rows()
        yield self.get_progress()

    def score_contested_images(self, keys: Sequence[CropKey]) -> Iterator[Progress]:
        """Score those of `keys` that no other worker has stored by the time that their turn comes."""
        for batch in batched(keys, 4 * self.backend.batch_size):
            self._load_new_scores()
            yield from self.score_images([key for key in batch if key not in self.scored_keys])

    def reproduces_stored_scores(self) -> bool:
        """Score a few stored images again, and return whether the results are the same."""
        stored_scores = {
            _get_crop_key(row): [row.score, *row.other_scores]
            for row in self.scorer.scores.order_by("image_sha256")[:VERIFIED_SCORE_COUNT]
        }
        changed_paths = set(self.loader.changed_paths)
        images = list(self.loader.prepare_images(stored_scores, self.backend))
        # The stored images may be another set's, whose files this scoring does not need.
        self.loader.changed_paths = changed_paths
        if not images:
            return not stored_scores
        try:
            results = self._run_backend([image.model_input for image in images])
        except Exception:
            # Scoring anew reports the error, with its image.
            return False
        expected = np.array([stored_scores[image.key] for image in images])
        tolerance = VERIFICATION_TOLERANCE * np.abs(expected).max(axis=0)
        return bool((np.abs(np.array([values for values, _ in results]) - expected) <= tolerance).all())

    def _score_batch(self, batch: Sequence[PreparedImage]) -> None:
        inputs = [image.model_input for image in batch]
        paths = [self.loader.paths[image.key] for image in batch]
        results = run_isolating_errors(self._run_backend, inputs, paths, self.model_name)
        for image, (values, vector) in zip(batch, results, strict=True):
            fields = image.key._asdict() | image.colour
            self._add_score(fields, values)
            if vector is not None:
                self.unsaved_embeddings.append(
                    Embedding(project_id=self.loader.project_id, encoder=self.encoder, vector=vector, **fields)
                )

    def _run_backend(self, inputs: Sequence[Any]) -> list[tuple[list[float], bytes | None]]:
        """Return each image's values, and its embedding if the backend has one."""
        if not isinstance(self.backend, EmbeddingBackend):
            return [(values, None) for values in self._validate_scores(self.backend.score_batch(inputs), len(inputs))]
        vectors = self.backend.embed_batch(inputs).astype(VECTOR_DTYPE)
        rows = self._validate_scores(self.backend.score_embeddings(vectors), len(inputs))
        return [(values, vector.tobytes()) for values, vector in zip(rows, vectors, strict=True)]

    def _validate_scores(self, scores: BatchScores, image_count: int) -> list[list[float]]:
        keys = ScorerDescription.from_json(self.scorer.description).keys or self.backend.description.keys
        return convert_to_rows(scores, keys, image_count)

    def _add_score(self, fields: dict[str, Any], values: list[float]) -> None:
        self.unsaved_scores.append(Score(scorer_id=self.scorer.pk, score=values[0], other_scores=values[1:], **fields))

    def _save_rows(self) -> None:
        if not self.unsaved_scores:
            return
        scores, embeddings = self.unsaved_scores, self.unsaved_embeddings
        self.unsaved_scores, self.unsaved_embeddings = [], []
        if not self.scorer.description["outcomes"]:
            self.scorer.description = asdict(self.backend.description)
        Scorer.objects.filter(pk=self.scorer.pk).update(
            description=self.scorer.description, runtime=self.backend.runtime
        )
        # In one order, or two workers that meet could wait for each other's rows.
        Embedding.objects.bulk_create(sorted(embeddings, key=_get_crop_key), ignore_conflicts=True)
        Score.objects.bulk_create(sorted(scores, key=_get_crop_key), ignore_conflicts=True)
        self.scored_keys.update(map(_get_crop_key, scores))
        self._load_new_scores()

    def _load_new_scores(self) -> None:
        """A row that is committed out of order may be missed here. It is then scored twice, and stored once."""
        rows = Score.objects.filter(scorer=self.scorer.pk, pk__gt=self.last_score_id)
        for pk, image_sha256, crop in rows.values_list("pk", "image_sha256", "crop"):
            self.last_score_id = max(self.last_score_id, pk)
            key = CropKey(image_sha256, crop)
            if key in self.loader.paths:
                self.scored_keys.add(key)


def get_framing_resolution(backend: ScorerBackend) -> int | None:
    """Return the side to which crops are resized, or None if they keep their size for the backend to resize."""
    return None if backend.resizes_input else backend.input_size


def _get_crop_key(row: Score | Embedding) -> CropKey:
    return CropKey(row.image_sha256, row.crop)
