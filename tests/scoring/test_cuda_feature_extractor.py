"""The selection between Triton and stock PyTorch. The first tests run on the CPU, with a fake Triton trunk."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from scoring.backends.stylegan.cuda import feature_extractor
from scoring.backends.stylegan.cuda.feature_extractor import CudaFeatureExtractor
from scoring.backends.stylegan.discriminator import Discriminator
from scoring.backends.stylegan.layers import LayerFactory
from scoring.backends.stylegan.weights import generate_seeded_weights
from tests.scoring.test_discriminator import make_images, requires_gpu

TRUNK = LayerFactory(generate_seeded_weights(16, 256), torch.device("cpu")).build_trunk(True, 0)
IMAGES = make_images(3, 16)
EXPECTED_FEATURES = TRUNK(torch.from_numpy(np.stack(IMAGES)))


class FakeUploader:
    def __init__(self, device):
        pass

    def upload_chunks(self, images, chunk_size):
        return torch.from_numpy(np.stack(images)).split(chunk_size)


class FakeTritonTrunk:
    """Returns the stock features times `factor`, which may have a value for each image."""

    def __init__(self, factor=1.0):
        self.factor = factor
        self.call_count = 0

    def __call__(self, chunks):
        self.call_count += 1
        return TRUNK(torch.cat(list(chunks))) * torch.tensor(self.factor).reshape(-1, 1, 1, 1)


@pytest.fixture
def extractor(monkeypatch):
    monkeypatch.setattr(feature_extractor, "ImageUploader", FakeUploader)
    return CudaFeatureExtractor(TRUNK, batch_size=4)


def install_triton_trunk(monkeypatch, triton_trunk, triton_seconds=1, stock_seconds=2):
    def measure_seconds(compute_features):
        previous_call_count = triton_trunk.call_count
        compute_features()
        return triton_seconds if triton_trunk.call_count > previous_call_count else stock_seconds

    monkeypatch.setattr(CudaFeatureExtractor, "_build_triton_trunk", lambda self: triton_trunk)
    monkeypatch.setattr(feature_extractor, "_measure_seconds", measure_seconds)


def assert_features_match_stock(extractor):
    torch.testing.assert_close(extractor.compute_features(IMAGES), EXPECTED_FEATURES)


@pytest.mark.parametrize(("triton_seconds", "expected_implementation"), [(1, "triton"), (3, "pytorch")])
def test_extractor_with_correct_kernels_selects_faster_implementation(
    extractor, monkeypatch, triton_seconds, expected_implementation
):
    triton_trunk = FakeTritonTrunk()
    install_triton_trunk(monkeypatch, triton_trunk, triton_seconds, stock_seconds=2)
    assert_features_match_stock(extractor)
    triton_trunk.call_count = 0
    assert_features_match_stock(extractor)
    assert extractor.implementation == expected_implementation
    assert triton_trunk.call_count == int(expected_implementation == "triton")


@pytest.mark.parametrize("factor", [1.001, np.nan, [1, 1, 1.001, 1]])
def test_extractor_with_incorrect_kernels_selects_stock_pytorch(extractor, monkeypatch, caplog, factor):
    install_triton_trunk(monkeypatch, FakeTritonTrunk(factor))
    assert_features_match_stock(extractor)
    assert extractor.implementation == "pytorch"
    assert "relative error against stock PyTorch" in caplog.text


def test_extractor_when_triton_import_fails_selects_stock_pytorch(extractor, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "scoring.backends.stylegan.cuda.triton_trunk", None)
    assert_features_match_stock(extractor)
    assert extractor.implementation == "pytorch"
    assert "ModuleNotFoundError" in caplog.text


def test_extractor_when_selection_is_out_of_memory_selects_again(extractor, monkeypatch):
    def exhaust_memory(chunks):
        raise torch.OutOfMemoryError

    install_triton_trunk(monkeypatch, exhaust_memory)
    with pytest.raises(torch.OutOfMemoryError):
        extractor.compute_features(IMAGES)
    install_triton_trunk(monkeypatch, FakeTritonTrunk())
    assert_features_match_stock(extractor)
    assert extractor.implementation == "triton"


def test_extractor_when_one_image_overflows_recomputes_it_with_stock_pytorch(extractor, monkeypatch):
    triton_trunk = FakeTritonTrunk()
    install_triton_trunk(monkeypatch, triton_trunk)
    extractor.compute_features(IMAGES)
    triton_trunk.factor = [2, np.inf, 2]
    expected_features = EXPECTED_FEATURES * torch.tensor([2, 1, 2]).reshape(-1, 1, 1, 1)
    torch.testing.assert_close(extractor.compute_features(IMAGES), expected_features)


def test_discriminator_module_without_triton_imports():
    code = "import sys; sys.modules['triton'] = None; import scoring.backends.stylegan.discriminator"
    subprocess.run([sys.executable, "-c", code], check=True)


@requires_gpu
@pytest.mark.parametrize("implementation", ["triton", "pytorch"])
@pytest.mark.parametrize("precision", ["float32", "mixed"])
def test_compute_scores_on_gpu_with_any_batch_returns_identical_scores(precision, implementation):
    model = Discriminator(generate_seeded_weights(1024, 32768), device="cuda", precision=precision)
    if implementation == "pytorch":
        model.extractor.disable_kernels()
    images = make_images(19, 1024)
    scores = model.compute_scores(images)
    assert model.implementation == implementation
    assert model.compute_scores(images[::-1]) == scores[::-1]
    assert model.compute_scores(images[3:8]) == scores[3:8]
    assert model.compute_scores(images[-1:]) == scores[-1:]


@requires_gpu
@pytest.mark.parametrize(
    ("resolution", "channel_base", "clamp"), [(8, 128, 256.0), (16, 72, 256.0), (64, 6144, 256.0), (256, 16384, None)]
)
def test_compute_scores_on_gpu_with_unusual_architecture_matches_cpu(resolution, channel_base, clamp):
    weights = replace(generate_seeded_weights(resolution, channel_base), clamp=clamp)
    images = make_images(3, resolution)
    expected_scores = Discriminator(weights, "bytes", "cpu").compute_scores(images)
    assert Discriminator(weights, "bytes", "cuda").compute_scores(images) == pytest.approx(expected_scores, abs=1e-2)
