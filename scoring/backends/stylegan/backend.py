"""A StyleGAN2 or StyleGAN3 discriminator as a `ScorerBackend`."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched
from typing import Self

import numpy as np

from faceaudit.lib.devices import describe_runtime, select_device
from faceaudit.lib.hashing import compute_fingerprint
from scoring.backends.base import (
    DEFAULT_OUTCOME,
    BatchScores,
    ModelSource,
    Outcome,
    SampleLoader,
    ScorerDescription,
    Variant,
)
from scoring.backends.stylegan import mixed_precision
from scoring.backends.stylegan.catalogue import INPUT_SPANS
from scoring.backends.stylegan.discriminator import STATISTIC_WHEN_ALONE, Discriminator
from scoring.backends.stylegan.weights import Weights, generate_seeded_weights

MINIBATCH_VARIANT = "minibatch"
MINIBATCH_SIZE = 4
IMPLEMENTATION_NAMES = {"triton": "Triton kernels", "numba": "Numba kernels", "pytorch": "stock PyTorch"}
INPUT_RANGE_VARIANTS = {f"input range {name}": name for name in INPUT_SPANS}
CONTROL_SEEDS = {f"untrained {seed}": seed for seed in range(1, 6)}


def choose_discriminator_precision(
    read_weights: Callable[[], bytes], input_range: str, load_sample: SampleLoader
) -> str:
    if select_device().name != "cuda":
        return "float32"
    weights = Weights.from_safetensors(read_weights())
    sample = load_sample(weights.resolution, mixed_precision.SAMPLE)
    return mixed_precision.choose_precision(weights, input_range, sample, "cuda")


class StyleGanBackend:
    resizes_input = False
    has_complete_identity = True

    def __init__(
        self, source: ModelSource, read_weights: Callable[[], bytes], input_range: str, precision: str
    ) -> None:
        self.read_weights, self.input_range = read_weights, input_range
        weights = Weights.from_safetensors(read_weights())
        self.discriminator = Discriminator(weights, input_range, precision=precision)
        self.statistic = STATISTIC_WHEN_ALONE
        self.input_size: int | None = weights.resolution
        self.identity = compute_fingerprint(["stylegan", source.sha256, input_range, precision])
        self.description = ScorerDescription(
            [Outcome(DEFAULT_OUTCOME, "logit", "more real")],
            output="its raw logit",
            preprocessing="resized with Lanczos filtering, given to the network as values from "
            f"{INPUT_SPANS[input_range]}, and scored as if alone in its batch",
        )

    @property
    def batch_size(self) -> int:
        return self.discriminator.batch_size

    @property
    def runtime(self) -> str:
        return describe_runtime(IMPLEMENTATION_NAMES[self.discriminator.implementation])

    def prepare_image(self, pixels: np.ndarray) -> np.ndarray:
        return pixels

    def score_batch(self, images: Sequence[np.ndarray]) -> BatchScores:
        return {DEFAULT_OUTCOME: self.discriminator.compute_scores(images, self.statistic)}

    def list_variants(self) -> list[Variant]:
        input_ranges = {key: name for key, name in INPUT_RANGE_VARIANTS.items() if name != self.input_range}
        return [
            *(Variant(key, f"Input {INPUT_SPANS[name]}") for key, name in input_ranges.items()),
            Variant(MINIBATCH_VARIANT, "Minibatch of four"),
            *(Variant(key, f"Untrained, seed {seed}", is_control=True) for key, seed in CONTROL_SEEDS.items()),
        ]

    def create_variant(self, key: str, load_sample: Callable[[], list[np.ndarray]]) -> Self:
        variant = copy.copy(self)
        variant.identity = compute_fingerprint([self.identity, key])
        if key == MINIBATCH_VARIANT:
            variant.statistic = self._compute_mean_statistic(load_sample())
            note = (
                f"The minibatch statistic is {variant.statistic:.3g} in groups of four from the sample, and "
                f"{STATISTIC_WHEN_ALONE} for an image alone."
            )
            variant.description = replace(self.description, note=note)
            return variant
        weights = Weights.from_safetensors(self.read_weights())
        if key in CONTROL_SEEDS:
            weights = _generate_control_weights(weights, CONTROL_SEEDS[key])
        input_range = INPUT_RANGE_VARIANTS.get(key, self.input_range)
        variant.discriminator = Discriminator(weights, input_range)
        return variant

    def _compute_mean_statistic(self, sample: Sequence[np.ndarray]) -> float:
        """Return the mean minibatch statistic of the full groups in `sample`, or that of a sample too small for one."""
        image_count = len(sample) // MINIBATCH_SIZE * MINIBATCH_SIZE or len(sample)
        groups = batched(sample[:image_count], MINIBATCH_SIZE)
        return float(np.mean([self.discriminator.compute_minibatch_statistic(group) for group in groups]))


def _generate_control_weights(weights: Weights, seed: int) -> Weights:
    """Return untrained weights of the same shapes."""
    first_channels = weights.tensors[f"b{weights.resolution}.conv0.bias"].size
    last_channels = weights.tensors["b4.conv.bias"].size
    return generate_seeded_weights(weights.resolution, first_channels * weights.resolution, seed, last_channels)
