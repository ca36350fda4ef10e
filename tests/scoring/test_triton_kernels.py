"""The Triton kernels without a GPU: run in Triton's interpreter, and compiled for two architectures.

Both are necessary, because the interpreter accepts code that the compiler rejects.
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from scoring.backends.stylegan.catalogue import CONTROLS
from scoring.backends.stylegan.discriminator import STATISTIC_WHEN_ALONE
from scoring.backends.stylegan.layers import LayerFactory
from scoring.backends.stylegan.weights import Weights, generate_seeded_weights, get_parameter_shapes
from tests.scoring import triton_interpreter
from tests.scoring.test_discriminator import REFERENCE, TOLERANCE, make_images

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Triton exists only on Linux")

CPU = torch.device("cpu")
# Shared memory per thread block by compute capability, from the CUDA C++ Programming Guide.
SHARED_MEMORY_BYTES = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}


@pytest.fixture(scope="module")
def interpret_trunk():
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, initializer=triton_interpreter.enable_interpreter) as pool:
        yield lambda *arguments: pool.submit(triton_interpreter.compute_triton_features, *arguments).result()


def compute_relative_error(features, expected_features):
    return ((features - expected_features).norm() / expected_features.norm()).item()


@pytest.mark.parametrize(("input_range", "seed"), [("trained", 0), ("bytes", 1)])
def test_kernels_in_float32_match_reference_scores(interpret_trunk, input_range, seed):
    factory = LayerFactory(generate_seeded_weights(*CONTROLS["untrained-64"]), CPU)
    trunk = factory.build_trunk(rescale=input_range == "trained", float16_block_count=0)
    features = interpret_trunk(trunk, [make_images(4)[seed]])
    score = factory.build_head(torch.float64)(features, STATISTIC_WHEN_ALONE).item()
    assert score == pytest.approx(REFERENCE["untrained-64"][input_range][seed], abs=TOLERANCE[input_range])


@pytest.mark.parametrize(("float16_block_count", "clamp", "max_error"), [(0, 0.5, 2e-6), (1, None, 1e-3)])
def test_kernels_with_any_batch_return_identical_features_that_match_stock_pytorch(
    interpret_trunk, float16_block_count, clamp, max_error
):
    factory = LayerFactory(replace(generate_seeded_weights(16, 512, channel_max=32), clamp=clamp), CPU)
    trunk = factory.build_trunk(True, float16_block_count)
    images = make_images(3, 16)
    features = interpret_trunk(trunk, images, 2)
    expected_features = factory.build_trunk(True, 0)(torch.from_numpy(np.stack(images)))
    assert compute_relative_error(features, expected_features) < max_error
    assert torch.equal(interpret_trunk(trunk, images[1:2]), features[1:2])


def test_kernels_when_float16_overflows_return_non_finite_features(interpret_trunk):
    weights = replace(generate_seeded_weights(8, 128, channel_max=16), clamp=None)
    weights.tensors["b8.fromrgb.weight"] *= 1000
    trunk = LayerFactory(weights, CPU).build_trunk(False, 0)
    features = interpret_trunk(trunk, [np.full((8, 8, 3), value, np.uint8) for value in (255, 1)])
    assert features.isfinite().flatten(1).all(dim=1).tolist() == [False, True]


@pytest.mark.parametrize(("channel_base", "reason"), [(384, "powers of 2, got 24"), (128, "fewer than 16 channels")])
def test_triton_trunk_with_unsupported_channel_count_raises_value_error(interpret_trunk, channel_base, reason):
    trunk = LayerFactory(generate_seeded_weights(16, channel_base), CPU).build_trunk(True, 0)
    with pytest.raises(ValueError, match=reason):
        interpret_trunk(trunk, make_images(1, 16))


@pytest.fixture
def compile_kernels(monkeypatch, tmp_path):
    """Return a function that compiles every kernel that a trunk would launch on a GPU, and launches none."""
    import triton
    from triton.backends.compiler import GPUTarget

    from scoring.backends.stylegan.cuda.triton_trunk import TritonTrunk

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    run_kernel = triton.JITFunction.run
    compiled_kernels = []

    def compile_kernel(kernel, *arguments, warmup, **options):
        compiled_kernels.append(run_kernel(kernel, *arguments, warmup=True, **options))

    def compile_trunk(trunk, capability):
        driver = SimpleNamespace(
            get_current_device=lambda: capability,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
        )
        monkeypatch.setattr(triton.runtime.driver, "_active", driver)
        monkeypatch.setattr(triton.JITFunction, "run", compile_kernel)
        side = trunk.blocks[0].resolution
        TritonTrunk(trunk, 2**22, SHARED_MEMORY_BYTES[capability])([torch.zeros(1, side, side, 3, dtype=torch.uint8)])
        return compiled_kernels

    return compile_trunk


@pytest.mark.parametrize(("capability", "tensor_core_instruction"), [(80, "mma.sync"), (90, "wgmma.mma_async")])
def test_kernels_for_each_architecture_compile_to_tensor_core_code(
    compile_kernels, capability, tensor_core_instruction
):
    # The 1024 model's narrowest and widest layers in float16, and its widest in float32.
    shapes = get_parameter_shapes({32: 32, 16: 256, 8: 512, 4: 512})
    weights = Weights({name: np.ones(shape, np.float32) for name, shape in shapes.items()}, clamp=256.0)
    kernels = compile_kernels(LayerFactory(weights, CPU).build_trunk(True, float16_block_count=2), capability)
    assert {kernel.name for kernel in kernels} == {"convolve_rgb", "convolve_3x3", "apply_blur"}
    for kernel in kernels:
        assert f".target sm_{capability}" in kernel.asm["ptx"]
        assert kernel.metadata.shared <= SHARED_MEMORY_BYTES[capability]
        if kernel.name.startswith("convolve_3x3"):
            assert tensor_core_instruction in kernel.asm["ptx"]
