"""A discriminator's parameters, independent of the checkpoint format."""

import hashlib
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from faceaudit.exceptions import InputError

LEAKY_RELU_SLOPE = 0.2
DEFAULT_CLAMP = 256.0
SUPPORTED_RESOLUTIONS = [2**exponent for exponent in range(3, 13)]
CLAMP_TENSOR_NAME = "conv_clamp"
BLUR_TAPS = np.array([1, 3, 3, 1]) / 8
BLUR_FILTER = np.outer(BLUR_TAPS, BLUR_TAPS).astype(np.float32)


def get_block_resolutions(resolution: int) -> list[int]:
    """Return the input resolution of each residual block, from `resolution` down to 8."""
    return [resolution >> index for index in range(resolution.bit_length() - 3)]


def get_parameter_shapes(channels: Mapping[int, int]) -> dict[str, tuple[int, ...]]:
    """Return the shape of every parameter of the network with `channels[resolution]` channels at each resolution."""
    input_resolution = max(channels)
    layers: dict[str, tuple[int, ...]] = {f"b{input_resolution}.fromrgb": (channels[input_resolution], 3, 1, 1)}
    for resolution in get_block_resolutions(input_resolution):
        input_channels = channels[resolution]
        output_channels = channels[resolution // 2]
        layers[f"b{resolution}.conv0"] = (input_channels, input_channels, 3, 3)
        layers[f"b{resolution}.conv1"] = (output_channels, input_channels, 3, 3)
        layers[f"b{resolution}.skip"] = (output_channels, input_channels, 1, 1)
    head_channels = channels[4]
    layers["b4.conv"] = (head_channels, head_channels + 1, 3, 3)
    layers["b4.fc"] = (head_channels, 16 * head_channels)
    layers["b4.out"] = (1, head_channels)
    biases = {f"{name}.bias": shape[:1] for name, shape in layers.items() if not name.endswith("skip")}
    return {f"{name}.weight": shape for name, shape in layers.items()} | biases


@dataclass(frozen=True)
class Weights:
    # float32, named and laid out as in NVIDIA's PyTorch state dict, with no gain applied.
    tensors: dict[str, np.ndarray]
    clamp: float | None

    @property
    def resolution(self) -> int:
        return _find_input_resolutions(self.tensors)[0]

    @property
    def sha256(self) -> str:
        """The digest of the parameters and the clamp, which does not depend on the checkpoint format."""
        digest = hashlib.sha256(repr(self.clamp).encode())
        for name, tensor in sorted(self.tensors.items()):
            digest.update(f"{name}{tensor.shape}".encode())
            digest.update(tensor.data)
        return digest.hexdigest()

    def to_safetensors(self) -> bytes:
        # Imported here, so that running the network requires only PyTorch and NumPy.
        import safetensors.numpy

        clamp = np.array([np.inf if self.clamp is None else self.clamp], np.float32)
        return safetensors.numpy.save(self.tensors | {CLAMP_TENSOR_NAME: clamp})

    @classmethod
    def from_safetensors(cls, data: bytes) -> Self:
        import safetensors.numpy

        return cls.from_tensors(safetensors.numpy.load(data), DEFAULT_CLAMP)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray], clamp: float | None) -> Self:
        """Raise InputError unless `tensors` is a supported network. A clamp in `tensors` overrides `clamp`."""
        tensors = dict(tensors)
        if CLAMP_TENSOR_NAME in tensors:
            clamp = tensors.pop(CLAMP_TENSOR_NAME).item()
        if clamp is not None and not clamp >= 0:
            raise InputError(f"its {CLAMP_TENSOR_NAME} is {clamp}, where a non-negative number is expected")
        for name in [name for name in tensors if name.endswith("resample_filter")]:
            blur = tensors.pop(name)
            if blur.shape != BLUR_FILTER.shape or not np.allclose(blur, BLUR_FILTER):
                raise InputError(f"its {name} is not the [1, 3, 3, 1] blur")
        _validate_shapes(tensors)
        for name, tensor in tensors.items():
            if not np.isfinite(tensor).all():
                raise InputError(f"its {name} holds values that are not finite")
        return cls(
            {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()},
            None if clamp in (None, np.inf) else float(clamp),
        )


def _find_input_resolutions(tensors: Mapping[str, np.ndarray]) -> list[int]:
    matches = [re.fullmatch(r"b(\d+)\.fromrgb\.weight", name) for name in tensors]
    return [int(match[1]) for match in matches if match]


def _validate_shapes(tensors: Mapping[str, np.ndarray]) -> None:
    input_resolutions = _find_input_resolutions(tensors)
    if not input_resolutions:
        raise InputError("it holds no StyleGAN2 or StyleGAN3 discriminator (no layer like b1024.fromrgb)")
    if any(name.startswith("mapping.") for name in tensors):
        raise InputError("its discriminator is conditional: a score would need a class label for each image")
    if len(input_resolutions) > 1:
        raise InputError("its discriminator has the skip architecture; only resnet is supported")
    if not any(".skip." in name for name in tensors):
        raise InputError("its discriminator has the orig architecture; only resnet is supported")
    if input_resolutions[0] not in SUPPORTED_RESOLUTIONS:
        raise InputError(
            f"its resolution is {input_resolutions[0]}, and not a power of two from 8 to {SUPPORTED_RESOLUTIONS[-1]}"
        )
    bias_names = {resolution: f"b{resolution}.conv0.bias" for resolution in get_block_resolutions(input_resolutions[0])}
    bias_names[4] = "b4.conv.bias"
    channels = {resolution: np.size(tensors.get(name, ())) for resolution, name in bias_names.items()}
    expected_shapes = get_parameter_shapes(channels)
    missing_names = sorted(expected_shapes.keys() - tensors.keys())
    if missing_names:
        raise InputError(f"its discriminator has no {missing_names[0]}")
    for name, tensor in tensors.items():
        if name not in expected_shapes:
            raise InputError(f"its discriminator has an unknown layer, {name}")
        if tensor.shape != expected_shapes[name]:
            raise InputError(f"its {name} has shape {tensor.shape}, where {expected_shapes[name]} is expected")
        if not tensor.size:
            raise InputError(f"its {name} is empty")


def generate_seeded_weights(resolution: int, channel_base: int, seed: int = 0, channel_max: int = 512) -> Weights:
    """Return an untrained network with normally distributed parameters, each seeded by `seed` and its name."""
    channels = {side: min(channel_base // side, channel_max) for side in [*get_block_resolutions(resolution), 4]}
    tensors = {}
    for name, shape in get_parameter_shapes(channels).items():
        generator = np.random.RandomState(zlib.crc32(f"{seed}:{name}".encode()))
        scale = np.float32(0.1 if name.endswith("bias") else 1)
        tensors[name] = generator.standard_normal(shape).astype(np.float32) * scale
    return Weights(tensors, DEFAULT_CLAMP)
