import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.backends.stylegan import mixed_precision
from scoring.backends.stylegan.catalogue import CONTROLS
from scoring.backends.stylegan.discriminator import Discriminator
from scoring.backends.stylegan.weights import generate_seeded_weights
from scoring.measures.colour import measure_colour
from tests.support.helpers import make_seeded_image

# Seeded images 0 to 3, scored one at a time in float32 by NVIDIA's implementation (commit c233a91).
REFERENCE = {
    "untrained-64": {
        "trained": [-0.6455189, -0.4201292, -0.57029, -0.5420874],
        "bytes": [-71.42545, -72.25446, -74.82641, -66.78421],
    },
    "untrained-256": {
        "trained": [-0.2563214, -0.2939882, -0.08455099, -0.2369833],
        "bytes": [15.43071, -0.6001737, 7.905747, 6.095911],
    },
    "untrained-1024": {
        "trained": [-0.2288075, -0.1285755, -0.1607679, -0.1653859],
        "bytes": [23.84387, 21.33741, 25.62614, 37.73458],
    },
}
TOLERANCE = {"trained": 1e-4, "bytes": 1e-2}
requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=requires_gpu)]


def make_images(image_count, resolution=64):
    return [make_seeded_image(seed, resolution) for seed in range(image_count)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model_name", REFERENCE)
def test_compute_scores_with_control_models_matches_reference(model_name, device):
    weights = generate_seeded_weights(*CONTROLS[model_name])
    images = make_images(4, weights.resolution)
    for input_range, expected_scores in REFERENCE[model_name].items():
        model = Discriminator(weights, input_range, device)
        for indices in ([0], [1], [3, 1, 2]):
            scores = model.compute_scores([images[index] for index in indices])
            assert scores == pytest.approx([expected_scores[index] for index in indices], abs=TOLERANCE[input_range])


@settings(max_examples=20)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=40), st.sampled_from(["trained", "bytes"]))
def test_compute_scores_with_any_batch_matches_reference(seeds, input_range):
    model = Discriminator(generate_seeded_weights(64, 2048), input_range, "cpu")
    scores = model.compute_scores([make_seeded_image(seed) for seed in seeds])
    expected_scores = [REFERENCE["untrained-64"][input_range][seed] for seed in seeds]
    assert scores == pytest.approx(expected_scores, abs=TOLERANCE[input_range])


@pytest.mark.parametrize("image", [np.zeros((16, 8, 3), np.uint8), np.zeros((16, 16, 3), np.float32)])
def test_compute_scores_with_wrong_shape_or_dtype_raises_value_error(image):
    with pytest.raises(ValueError, match=r"uint8 images of shape \(16, 16, 3\)"):
        Discriminator(generate_seeded_weights(16, 128), device="cpu").compute_scores([image])


def test_generate_seeded_weights_at_1024_has_official_parameter_count():
    assert sum(tensor.size for tensor in generate_seeded_weights(1024, 32768).tensors.values()) == 29_012_513


def test_measure_colour_with_known_pixels_matches_equation_2():
    pixels = np.array([[[255, 0, 0], [255, 102, 0]]], np.uint8)
    assert measure_colour(pixels) == pytest.approx({"red": 255, "green": 51, "blue": 0, "luminance": 0.35564})


@settings(max_examples=8)
@given(
    st.sampled_from([(64, 2048), (64, 6144), (128, 4096)]),
    st.sampled_from([None, 0.5]),
    st.integers(1, 7),
    st.integers(1, 3),
)
def test_numba_kernels_with_any_thread_count_match_stock_pytorch(architecture, clamp, thread_count, image_count):
    weights = replace(generate_seeded_weights(*architecture, channel_max=96), clamp=clamp)
    images = make_images(image_count, weights.resolution)
    with patch.object(torch, "get_num_threads", lambda: thread_count):
        numba_model = Discriminator(weights, device="cpu")
        scores = numba_model.compute_scores(images)
    stock_model = Discriminator(weights, device="cpu")
    stock_model.extractor.disable_kernels()
    assert scores == pytest.approx(stock_model.compute_scores(images), abs=1e-5)
    assert (numba_model.implementation, stock_model.implementation) == ("numba", "pytorch")


@pytest.mark.parametrize("failing_stage", ["import", "compilation"])
def test_compute_scores_when_numba_fails_falls_back_to_stock_pytorch(failing_stage, monkeypatch, caplog):
    def fail_to_compile(*arguments):
        raise RuntimeError("LLVM IR parsing error")

    if failing_stage == "import":
        monkeypatch.setitem(sys.modules, "scoring.backends.stylegan.cpu.tiled_blocks", None)
    else:
        monkeypatch.setattr("scoring.backends.stylegan.cpu.kernels.convolve_window", fail_to_compile)
    model = Discriminator(generate_seeded_weights(64, 2048), device="cpu")
    for _ in range(2):
        assert model.compute_scores(make_images(4)) == pytest.approx(REFERENCE["untrained-64"]["trained"], abs=1e-4)
    assert model.implementation == "pytorch"
    assert caplog.text.count("the Numba kernels failed") == 1


@pytest.mark.parametrize("max_image_count", [2, 0])
def test_compute_scores_when_out_of_memory_halves_batch_size(max_image_count, monkeypatch):
    model = Discriminator(generate_seeded_weights(64, 2048), device="cpu")
    compute_features = model.extractor.compute_features

    def compute_with_limited_memory(images):
        if len(images) > max_image_count:
            raise torch.OutOfMemoryError
        return compute_features(images)

    monkeypatch.setattr(model.extractor, "compute_features", compute_with_limited_memory)
    if max_image_count == 0:
        with pytest.raises(torch.OutOfMemoryError):
            model.compute_scores(make_images(4))
    else:
        scores = model.compute_scores(make_images(4) * 2)
        assert scores == pytest.approx(REFERENCE["untrained-64"]["trained"] * 2, abs=1e-4)
    assert model.batch_size == max(1, max_image_count)


@pytest.mark.parametrize("device", DEVICES)
def test_compute_scores_in_mixed_precision_differs_from_reference_by_float16_rounding(device):
    model = Discriminator(generate_seeded_weights(64, 2048), device=device, precision="mixed")
    errors = np.subtract(model.compute_scores(make_images(4)), REFERENCE["untrained-64"]["trained"])
    assert 1e-5 < np.abs(errors).max() < 5e-3


@pytest.mark.parametrize("device", DEVICES)
def test_choose_precision_with_clamp_and_small_error_returns_mixed(device, monkeypatch):
    monkeypatch.setattr(mixed_precision, "SAMPLE", 4)
    weights = generate_seeded_weights(64, 2048)
    images = [np.full((64, 64, 3), grey_level, np.uint8) for grey_level in (0, 90, 160, 255)]
    assert mixed_precision.choose_precision(weights, "trained", images, device) == "mixed"
    assert mixed_precision.choose_precision(replace(weights, clamp=None), "trained", images, device) == "float32"
    assert mixed_precision.choose_precision(weights, "trained", [make_seeded_image(0)] * 4, device) == "float32"
