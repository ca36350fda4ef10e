"""Selection of the PyTorch device on which models run."""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch


class DeviceSelection(NamedTuple):
    # "cuda" or "cpu".
    name: str
    # Why a GPU that is present cannot be used. Empty if it can, or if there is none.
    warning: str


@functools.cache
def select_device() -> DeviceSelection:
    """Return "cuda" if a kernel runs on the GPU, and otherwise "cpu".

    `torch.cuda.is_available()` is also true for a GPU for which this build of PyTorch has no kernels. The result is
    cached, because PyTorch emits each of its explanatory warnings only once in a process.
    """
    errors = []
    with warnings.catch_warnings(record=True, action="always") as caught_warnings:
        try:
            if torch.cuda.device_count() > 0:
                _run_test_kernel()
                return DeviceSelection("cuda", "")
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            # The lines after the first are generic debugging advice.
            errors.append(str(error).partition("\n")[0])
    messages = [str(warning.message) for warning in caught_warnings] + errors
    if not messages:
        return DeviceSelection("cpu", "")
    explanation = " ".join(" ".join(messages).split())
    return DeviceSelection("cpu", f"PyTorch {torch.__version__} cannot use this machine's GPU: {explanation}")


def describe_runtime(implementation: str) -> str:
    """Return a phrase such as "transformers on the CPU", with the reason if a GPU that is present is not used."""
    device = select_device()
    device_name = torch.cuda.get_device_name() if device.name == "cuda" else "the CPU"
    reason = f" ({device.warning})" if device.warning else ""
    return f"{implementation} on {device_name}{reason}"


@contextmanager
def configure_inference() -> Iterator[None]:
    """Disable autograd, TF32 (which would make GPU and CPU scores differ) and cuDNN's slow algorithm search."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        yield


def _run_test_kernel() -> None:
    torch.ones(1, device="cuda").add(1).item()
