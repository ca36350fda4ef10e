"""Reading a discriminator's weights from each checkpoint format."""

import re
import warnings
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import safetensors.torch
import torch

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list
from scoring.backends.stylegan.catalogue import validate_checkpoint_size
from scoring.backends.stylegan.restricted_pickle import (
    PickledCall,
    RestrictedUnpickler,
    convert_tensor,
    get_attributes,
    load_legacy_format,
    load_zip_format,
    to_array,
)
from scoring.backends.stylegan.weights import DEFAULT_CLAMP, Weights

TENSORFLOW_LAYERS = {
    "FromRGB": "fromrgb",
    "Conv0": "conv0",
    "Conv1_down": "conv1",
    "Skip": "skip",
    "Conv": "conv",
    "Dense0": "fc",
    "Output": "out",
}


class Loaded(NamedTuple):
    weights: Weights
    # A warning for the user. Empty unless the file references unexpected globals.
    note: str


def read_checkpoint(file: IO[bytes], name: str) -> Loaded:
    validate_checkpoint_size(file, name)
    unpickler = RestrictedUnpickler(file)
    try:
        with warnings.catch_warnings(action="ignore"):
            return Loaded(_read_weights(file, unpickler), _describe_unexpected_globals(unpickler))
    except InputError as error:
        reason = str(error)
    except Exception as error:
        # The parsers can raise any exception type on a corrupt file.
        cause = re.split(r"\n|\. ", str(error))[0][:120] or type(error).__name__
        reason = f"it is truncated, damaged or not a checkpoint ({cause})"
    raise InputError(f"{name} cannot be used: {reason}. {_describe_unexpected_globals(unpickler)}".strip())


def _describe_unexpected_globals(unpickler: RestrictedUnpickler) -> str:
    if not unpickler.unexpected_globals:
        return ""
    return (
        f"The file names {format_truncated_list(sorted(unpickler.unexpected_globals))}, which was ignored and not run."
    )


def _read_weights(file: IO[bytes], unpickler: RestrictedUnpickler) -> Weights:
    header = file.read(9)
    file.seek(0)
    # A safetensors file begins with the 64-bit length of its JSON header.
    if header[4:] == b"\0\0\0\0{":
        return _parse_state_dict(safetensors.torch.load(file.read()))
    if header.startswith(b"PK"):
        return _parse_state_dict(load_zip_format(file))
    content = unpickler.load()
    if content == torch.serialization.MAGIC_NUMBER:
        file.seek(0)
        return _parse_state_dict(load_legacy_format(file))
    if isinstance(content, tuple | list) and len(content) == 3:
        return _parse_tensorflow_network(get_attributes(content[1]))
    if isinstance(content, dict) and content.get("D") is not None:
        return _parse_pytorch_module(content["D"])
    if isinstance(content, dict) and content.keys() & {"G", "G_ema"}:
        raise InputError("it holds only a generator, and no discriminator (D)")
    raise InputError("it holds no discriminator (D)")


def _parse_state_dict(state: Any) -> Weights:
    if not isinstance(state, dict) or not all(
        isinstance(value, torch.Tensor | PickledCall) for value in state.values()
    ):
        raise InputError("it is not a bare state dict of tensors with names like b1024.conv0.weight")
    tensors = {
        name: to_array(value) if isinstance(value, PickledCall) else convert_tensor(value)
        for name, value in state.items()
    }
    return Weights.from_tensors(tensors, DEFAULT_CLAMP)


def _walk_modules(module: Any, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    state = get_attributes(module)
    yield prefix, state
    for name, child in state.get("_modules", {}).items():
        yield from _walk_modules(child, f"{prefix}{name}.")


def _parse_pytorch_module(discriminator: PickledCall) -> Weights:
    tensors = {}
    clamps = set()
    activations = set()
    for prefix, state in _walk_modules(discriminator):
        # Layers frozen during training keep their weights as buffers.
        for name, value in {**state.get("_parameters", {}), **state.get("_buffers", {})}.items():
            if value is not None:
                tensors[prefix + name] = to_array(value)
        if prefix.endswith((".fromrgb.", ".conv0.", ".conv1.", ".conv.")):
            clamps.add(_get_clamp(state))
            activations.add(state.get("activation", "lrelu"))
    weights = Weights.from_tensors(tensors, next(iter(clamps), None))
    if len(clamps) > 1:
        raise InputError("its layers are clamped at different values")
    _validate_activations(activations)
    return weights


def _parse_tensorflow_network(network: dict[str, Any]) -> Weights:
    options = network.get("static_kwargs", {})
    if options.get("label_size"):
        raise InputError("its discriminator is conditional: a score would need a class label for each image")
    if list(options.get("resample_kernel", [1, 3, 3, 1])) != [1, 3, 3, 1]:
        raise InputError("its resample_kernel is not the [1, 3, 3, 1] blur")
    tensors = {}
    for name, value in network.get("variables", []):
        array = to_array(value)
        match = re.fullmatch(r"(?:(\d+)x\d+/)?(\w+)/(weight|bias)", name)
        if match and match[2] in TENSORFLOW_LAYERS:
            name = f"b{match[1] or 4}.{TENSORFLOW_LAYERS[match[2]]}.{match[3]}"
        # Kernels are stored (height, width, in, out) and dense weights (in, out).
        tensors[name] = np.transpose(array, (3, 2, 0, 1)) if array.ndim == 4 else array.T
    weights = Weights.from_tensors(tensors, _get_clamp(options))
    _validate_activations({options.get("nonlinearity", "lrelu")})
    return weights


def _get_clamp(state: dict[str, Any]) -> float | None:
    clamp = state.get("conv_clamp")
    return to_array(clamp).item() if isinstance(clamp, PickledCall) else clamp


def _validate_activations(activations: set[str]) -> None:
    unsupported_activations = activations - {"lrelu"}
    if unsupported_activations:
        raise InputError(
            f"its layers use {format_truncated_list(unsupported_activations)}; only leaky ReLU is supported"
        )
