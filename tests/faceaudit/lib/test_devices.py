import warnings

import pytest
import torch

from faceaudit.lib import devices

UNSUPPORTED_GPU_WARNING = "Found GPU0 Tesla V100 which is of\n    compute capability (CC) 7.0."
NO_KERNEL_ERROR = "CUDA error: no kernel image is available for execution on the device"
OLD_DRIVER_WARNING = "CUDA initialization: The NVIDIA driver on your system is too old (found version 11040)."


def select_device_uncached():
    return devices.select_device.__wrapped__()


def test_select_device_without_gpu_returns_cpu_without_warning(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert select_device_uncached() == ("cpu", "")


def test_select_device_with_working_gpu_returns_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_run_test_kernel", lambda: None)
    assert select_device_uncached() == ("cuda", "")


@pytest.mark.filterwarnings("ignore")
def test_select_device_with_unsupported_gpu_returns_cpu_and_pytorch_explanation(monkeypatch):
    def fail_to_launch():
        warnings.warn(UNSUPPORTED_GPU_WARNING, stacklevel=1)
        raise RuntimeError(f"{NO_KERNEL_ERROR}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_run_test_kernel", fail_to_launch)
    name, warning = select_device_uncached()
    assert name == "cpu"
    assert warning.endswith(f"Tesla V100 which is of compute capability (CC) 7.0. {NO_KERNEL_ERROR}")


def test_select_device_with_old_driver_returns_cpu_and_pytorch_explanation(monkeypatch):
    def count_devices():
        warnings.warn(OLD_DRIVER_WARNING, stacklevel=1)
        return 0

    monkeypatch.setattr(torch.cuda, "device_count", count_devices)
    name, warning = select_device_uncached()
    assert name == "cpu"
    assert warning.endswith(OLD_DRIVER_WARNING)
