"""Information about this host that is available without importing torch."""

import os
import socket
import subprocess

GPU_QUEUE = "scoring"


def get_process_name() -> str:
    """Return "PID@HOSTNAME", which identifies this process in `Worker.name`."""
    return f"{os.getpid()}@{socket.gethostname()}"


def list_visible_gpus() -> list[str]:
    """Return a CUDA_VISIBLE_DEVICES value for each NVIDIA GPU that this process may use."""
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        gpu_uuids = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout.split()
    except OSError, subprocess.SubprocessError:
        return []
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible_devices is None:
        return gpu_uuids
    return [gpu_id for gpu_id in visible_devices.replace(",", " ").split() if gpu_id != "-1"]
