"""Scoring a probe run's sample under each perturbation, framing and variant, as a resumable step of a job."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from typing import Any

import numpy as np
from PIL import Image

from faceaudit.images.originals import read_original
from faceaudit.images.processing.cropping import FACE_FRAMINGS, WHOLE_IMAGE, extract_stored_crop, get_default_padding
from faceaudit.images.processing.decoding import decode_image
from faceaudit.images.selectors import get_crops_dataframe
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.progress import Progress
from scoring.backends.base import ScorerBackend, VariantProvider
from scoring.backends.validation import convert_to_rows, run_isolating_errors
from scoring.batch_scorer import get_framing_resolution
from scoring.checkpoints import load_scorer_backend, prepare_checkpoint
from scoring.measures.services import find_landmarks
from scoring.models import ProbeRun
from scoring.probes.perturbations import FRAMING_PREFIX, PROBED_FRAMINGS
from scoring.probes.services import generate_probe_images
from scoring.selectors import get_landmarks

PERTURBATION_STAGE = "probes"
VARIANT_SAMPLE_SIZE = 32

# The variant in use, by (probe run ID, scorer identity, variant key). It is kept between a job's chunks.
_variant_cache: dict[tuple[int, str, str], ScorerBackend] = {}


def score_probes(probe_run: ProbeRun) -> Iterator[Progress]:
    if probe_run.finished:
        return
    scoring = probe_run.scoring
    assert scoring.checkpoint is not None
    yield from prepare_checkpoint(scoring.checkpoint)
    yield from find_landmarks(scoring.image_set, [sha256 for sha256, _ in probe_run.images.values()])
    runner = ProbeRunner(probe_run, load_scorer_backend(scoring, probe_run.scorer))
    yield from runner.score_perturbations()
    yield from runner.score_variants()
    probe_run.finished = True
    probe_run.save(update_fields=["finished"])


class ProbeRunner:
    def __init__(self, probe_run: ProbeRun, backend: ScorerBackend) -> None:
        self.probe_run, self.scoring, self.backend = probe_run, probe_run.scoring, backend
        self.resolution = get_framing_resolution(backend)
        self.project_id, self.description = self.scoring.image_set.project_id, self.scoring.description
        self.stored_stages = set(probe_run.scores.values_list("stage", "image_sha256"))

    def score_perturbations(self) -> Iterator[Progress]:
        image_set, images = self.scoring.image_set, self.probe_run.images
        landmarks = get_landmarks(image_set, [sha256 for sha256, _ in images.values()])
        framings = self._list_other_framings(has_faces=bool(landmarks))
        get_crops = functools.cache(lambda framing: get_crops_dataframe(image_set, framing)["crop"])
        for index, (path, (sha256, crop)) in enumerate(images.items()):
            if (PERTURBATION_STAGE, sha256) in self.stored_stages:
                continue
            image = self._decode_image(path)
            perturbed = generate_probe_images(self.probe_run, image, crop, landmarks.get(sha256), self.resolution)
            reframed = [
                (FRAMING_PREFIX + name, extract_stored_crop(image, get_crops(name)[path], self.resolution, padding))
                for name, padding in framings.items()
            ]
            self._score_stage(self.backend, PERTURBATION_STAGE, path, chain(perturbed, reframed))
            yield Progress(index + 1, len(images), "Scoring the probes")

    def score_variants(self) -> Iterator[Progress]:
        """One variant at a time goes over the sample, so that memory holds only one."""
        if not isinstance(self.backend, VariantProvider):
            return
        variants, images = self.backend.list_variants(), self.probe_run.images
        self.probe_run.variants = variants
        self.probe_run.save(update_fields=["variants"])
        for variant_index, variant in enumerate(variants):
            for index, (path, (sha256, _)) in enumerate(images.items()):
                if (variant.key, sha256) in self.stored_stages:
                    continue
                backend = self._load_variant(self.backend, variant.key)
                self._score_stage(backend, variant.key, path, [(variant.key, self._load_pixels(path))])
                done_count = variant_index * len(images) + index + 1
                yield Progress(done_count, len(variants) * len(images), "Scoring other set-ups and controls")
        _variant_cache.clear()

    def _list_other_framings(self, *, has_faces: bool) -> dict[str, str]:
        """Return {framing: padding}."""
        excluded = {self.scoring.framing}
        if not self.backend.resizes_input:
            excluded.add(WHOLE_IMAGE)
        if not has_faces:
            excluded.update(FACE_FRAMINGS)
        return {name: get_default_padding(name) for name in PROBED_FRAMINGS if name not in excluded}

    def _load_variant(self, provider: VariantProvider, key: str) -> ScorerBackend:
        cache_key = self.probe_run.pk, self.probe_run.scorer.identity, key
        if cache_key not in _variant_cache:
            _variant_cache.clear()
            paths = np.random.default_rng(self.probe_run.seed).permutation(sorted(self.probe_run.images)).tolist()
            variant = provider.create_variant(
                key, lambda: list(map_concurrently(self._load_pixels, paths[:VARIANT_SAMPLE_SIZE]))
            )
            if variant.description.note:
                self.probe_run.notes[key] = variant.description.note
                self.probe_run.save(update_fields=["notes"])
            _variant_cache[cache_key] = variant
        return _variant_cache[cache_key]

    def _decode_image(self, path: str) -> Image.Image:
        return decode_image(read_original(self.project_id, self.probe_run.images[path][0]))

    def _load_pixels(self, path: str) -> np.ndarray:
        crop = self.probe_run.images[path][1]
        return extract_stored_crop(self._decode_image(path), crop, self.resolution, self.scoring.padding)

    def _score_stage(
        self, backend: ScorerBackend, stage: str, path: str, conditions: Iterable[tuple[str, np.ndarray]]
    ) -> None:
        """Score one image's (condition, pixels) pairs, and store the outcomes."""

        def run_batch(inputs: Sequence[Any]) -> list[list[float]]:
            rows = convert_to_rows(backend.score_batch(inputs), self.description.keys, len(inputs))
            return [row[: len(self.description.outcomes)] for row in rows]

        scores: dict[str, list[float]] = {}
        prepared = ((condition, backend.prepare_image(pixels)) for condition, pixels in conditions)
        for batch in batched(prepared, backend.batch_size):
            names, inputs = zip(*batch, strict=True)
            labels = [f"{path} under the probe “{name}”" for name in names]
            scores.update(
                zip(names, run_isolating_errors(run_batch, inputs, labels, str(self.scoring.checkpoint)), strict=True)
            )
        sha256 = self.probe_run.images[path][0]
        self.probe_run.scores.get_or_create(stage=stage, image_sha256=sha256, defaults={"scores": scores})
