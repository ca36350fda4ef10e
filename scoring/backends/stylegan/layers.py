"""The discriminator's layers in stock PyTorch, for any device."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from scoring.backends.stylegan.weights import BLUR_FILTER, LEAKY_RELU_SLOPE, Weights, get_block_resolutions

SQRT_2 = math.sqrt(2)
# The `trained` input range is pixel / PIXEL_HALF_RANGE - 1.
PIXEL_HALF_RANGE = 127.5


class Layer(NamedTuple):
    """Every gain is folded into `weight` and `bias`, which leaky ReLU allows: f(gx) = g f(x) for g > 0."""

    weight: Tensor
    bias: Tensor | None
    clamp: float | None

    def convolve_and_activate(self, x: Tensor, stride: int = 1, padding: int = 0) -> Tensor:
        x = functional.leaky_relu_(functional.conv2d(x, self.weight, self.bias, stride, padding), LEAKY_RELU_SLOPE)
        return x if self.clamp is None else x.clamp_(-self.clamp, self.clamp)


class Block(NamedTuple):
    """A residual block whose input has the side length `resolution`."""

    conv0: Layer
    conv1: Layer
    skip: Layer
    blur_weight: Tensor
    resolution: int

    @property
    def dtype(self) -> torch.dtype:
        return self.blur_weight.dtype

    @property
    def input_channels(self) -> int:
        return self.conv1.weight.shape[1]

    @property
    def output_channels(self) -> int:
        return self.conv1.weight.shape[0]

    def __call__(self, x: Tensor) -> Tensor:
        """Map (n, input_channels, r, r) to (n, output_channels, r/2, r/2)."""
        x = x.to(self.dtype)
        skip = functional.conv2d(self._apply_blur(x, stride=2, padding=1), self.skip.weight)
        x = self._apply_blur(self.conv0.convolve_and_activate(x, padding=1), stride=1, padding=2)
        return self.conv1.convolve_and_activate(x, stride=2).add_(skip)

    def _apply_blur(self, x: Tensor, stride: int, padding: int) -> Tensor:
        return functional.conv2d(x, self.blur_weight, None, stride, padding, groups=self.input_channels)


class Trunk(NamedTuple):
    """The layers before the minibatch statistic. `rescale` maps pixels from [0, 255] to [-1, 1]."""

    from_rgb: Layer
    blocks: list[Block]
    rescale: bool

    def __call__(self, pixels: Tensor) -> Tensor:
        """Map uint8 (n, r, r, 3) to float32 features (n, channels, 4, 4)."""
        x = pixels.permute(0, 3, 1, 2).to(torch.float32, memory_format=get_memory_format(pixels.device))
        if self.rescale:
            x.div_(PIXEL_HALF_RANGE).sub_(1)
        return self.apply_blocks(self.from_rgb.convolve_and_activate(x.to(self.from_rgb.weight.dtype)))

    def apply_blocks(self, x: Tensor, start_index: int = 0) -> Tensor:
        for block in self.blocks[start_index:]:
            x = block(x)
        return x.float()


class Head(NamedTuple):
    """The layers after the minibatch statistic."""

    conv: Layer
    dense: Layer
    output: Layer

    def __call__(self, features: Tensor, statistic: float) -> Tensor:
        """Map features (n, channels, 4, 4) to n float32 scores."""
        x = features.to(self.conv.weight.dtype)
        x = torch.cat([x, torch.full_like(x[:, :1], statistic)], dim=1)
        x = self.conv.convolve_and_activate(x, padding=1).flatten(1)
        x = functional.leaky_relu_(functional.linear(x, self.dense.weight, self.dense.bias), LEAKY_RELU_SLOPE)
        return functional.linear(x, self.output.weight, self.output.bias)[:, 0].float()


def get_memory_format(device: torch.device) -> torch.memory_format:
    """Return channels-last on a CPU. On a GPU, NCHW selects PyTorch's own depthwise kernel instead of cuDNN's."""
    return torch.channels_last if device.type == "cpu" else torch.contiguous_format


class LayerFactory:
    """Builds the layers of `weights` on `device`."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.weights = weights
        self.device = device

    def build_trunk(self, rescale: bool, float16_block_count: int) -> Trunk:
        blocks = [
            self._build_block(resolution, torch.float16 if index < float16_block_count else torch.float32)
            for index, resolution in enumerate(get_block_resolutions(self.weights.resolution))
        ]
        return Trunk(self._build_layer(f"b{self.weights.resolution}.fromrgb", blocks[0].dtype), blocks, rescale)

    def build_head(self, dtype: torch.dtype) -> Head:
        return Head(
            conv=self._build_layer("b4.conv", dtype),
            dense=self._build_layer("b4.fc", dtype),
            output=self._build_layer("b4.out", dtype, gain=1),
        )

    def _build_block(self, resolution: int, dtype: torch.dtype) -> Block:
        channel_count = self.weights.tensors[f"b{resolution}.conv0.bias"].size
        return Block(
            conv0=self._build_layer(f"b{resolution}.conv0", dtype),
            conv1=self._build_layer(f"b{resolution}.conv1", dtype, gain=1, clamp_gain=1 / SQRT_2),
            skip=self._build_layer(f"b{resolution}.skip", dtype, gain=1 / SQRT_2),
            blur_weight=self._to_tensor(np.tile(BLUR_FILTER, (channel_count, 1, 1, 1)), dtype),
            resolution=resolution,
        )

    def _build_layer(self, name: str, dtype: torch.dtype, gain: float = SQRT_2, clamp_gain: float = 1) -> Layer:
        weight = self.weights.tensors[f"{name}.weight"]
        bias = self.weights.tensors.get(f"{name}.bias")
        fan_in = weight[0].size
        return Layer(
            weight=self._to_tensor(weight * np.float32(gain / math.sqrt(fan_in)), dtype),
            bias=None if bias is None else self._to_tensor(bias * np.float32(gain), dtype),
            clamp=None if self.weights.clamp is None else self.weights.clamp * clamp_gain,
        )

    def _to_tensor(self, array: np.ndarray, dtype: torch.dtype) -> Tensor:
        tensor = torch.from_numpy(array).to(self.device, dtype)
        return tensor.contiguous(memory_format=get_memory_format(self.device)) if tensor.ndim == 4 else tensor
