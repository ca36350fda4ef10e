"""From image files to stored scores, against the machine's FLOP rate: python -m benchmarks scoring [command]"""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from operator import matmul
from pathlib import Path

import httpx
import torch

from benchmarks.commands import time_command
from benchmarks.inputs import write_zip
from scoring.backends.stylegan.catalogue import CONTROLS
from scoring.backends.stylegan.weights import generate_seeded_weights
from tests.support.installation import Installation, wait_until

SCORING_WORKERS_SQL = "FROM jobs_worker WHERE queue = 'scoring'"
IMAGE_COUNTS = {"untrained-256": 400, "untrained-1024": 80}
WORKER_MODEL = "untrained-1024"


def measure_peak_rate(run: Callable[[], object], flop_count: float) -> float:
    """Return FLOP per second for the fastest of ten calls of `run`."""
    durations = []
    for _ in range(10):
        start_time = time.perf_counter()
        run()
        durations.append(time.perf_counter() - start_time)
    return flop_count / min(durations)


def measure_machine_rates() -> dict[str, float]:
    """Return float32 FLOP per second. On some processors a matrix product is far slower than a convolution."""
    x = torch.randn(1, 256, 128, 128).contiguous(memory_format=torch.channels_last)
    weight = torch.randn(256, 256, 3, 3).contiguous(memory_format=torch.channels_last)
    convolve = partial(torch.nn.functional.conv2d, x, weight, padding=1)
    convolution_rate = measure_peak_rate(convolve, 2 * weight.numel() * 128**2)
    tensor = torch.randn(2048, 2048)
    product_rates = []
    for matrix in (tensor, tensor.numpy()):
        product_rates.append(measure_peak_rate(partial(matmul, matrix, matrix), 2 * 2048**3))
    return {"matrix product": max(product_rates), "convolution": convolution_rate}


def count_flop(model_name: str) -> int:
    """Return FLOP per image: each weight is multiplied and added once at each position of its layer's output."""
    flop_count = 0
    for name, tensor in generate_seeded_weights(*CONTROLS[model_name]).tensors.items():
        block_name, layer_name, parameter_name = name.split(".")
        if parameter_name != "weight":
            continue
        output_side = int(block_name.removeprefix("b"))
        if tensor.ndim != 4:
            output_side = 1
        elif layer_name in ("conv1", "skip"):
            output_side //= 2
        flop_count += 2 * tensor.size * output_side**2
    return flop_count


def time_score_command(installation: Installation, directory: Path, model_name: str, rates: dict[str, float]) -> float:
    """Print the command's rate relative to the machine's `rates`, and return seconds per image without start-up."""
    resolution = CONTROLS[model_name][0]
    timings = []
    # The first run prepares the model, and the second measures start-up.
    for run_index, image_count in enumerate((2, 2, 2 + IMAGE_COUNTS[model_name])):
        archive = write_zip(directory / "faces.zip", image_count, resolution, run_index * 1000)
        timings.append(
            time_command(installation, "score", archive, "--model", model_name, "--out", directory / "scores.csv")
        )
    _, startup, total = timings
    seconds_per_image = (total.seconds - startup.seconds) / IMAGE_COUNTS[model_name]
    flop_rate = count_flop(model_name) / seconds_per_image
    ratios = ", ".join(f"{flop_rate / rate:.2f} of the {name}" for name, rate in rates.items())
    print(
        f"{model_name}: {seconds_per_image:.3f} s an image, {ratios}. Start-up {startup.seconds:.1f} s. In all {total}"
    )
    return seconds_per_image


def time_api_scoring(installation: Installation, directory: Path, first_index: int) -> float:
    """Return seconds per image through the API, after a warm-up scoring in which the workers load the model."""
    headers = {"Authorization": f"Token {installation.run('token').stdout.split()[-1]}"}
    resolution = CONTROLS[WORKER_MODEL][0]
    with httpx.Client(base_url=f"{installation.url}/api/", headers=headers, trust_env=False, timeout=60) as api:

        def wait_for_job(job_id: int) -> None:
            wait_until(lambda: api.get(f"jobs/{job_id}/").json()["state"] == "done", 600, 0.25)

        for run_index, image_count in enumerate((32, IMAGE_COUNTS[WORKER_MODEL])):
            archive = write_zip(directory / "faces.zip", image_count, resolution, first_index + 1000 * run_index)
            upload = api.post("imports/", data={"project": 1}, files={"files": ("f.zip", archive.read_bytes())}).json()
            wait_for_job(upload["job"])
            start_time = time.perf_counter()
            scoring = api.post("scorings/", json={"image_set": upload["image_set"], "model": WORKER_MODEL}).json()
            wait_for_job(scoring["job"])
    return (time.perf_counter() - start_time) / image_count


def time_workers(installation: Installation, directory: Path, affinities: list[set[int]], first_index: int) -> float:
    """Return seconds per image with one scoring worker for each set of CPUs in `affinities`."""
    all_cpus = os.sched_getaffinity(0)
    with ExitStack() as workers:
        for cpus in affinities:
            os.sched_setaffinity(0, cpus)
            workers.enter_context(Installation(installation.home)).serve("scoring")
        os.sched_setaffinity(0, all_cpus)
        wait_until(lambda: len(installation.query(f"SELECT 1 {SCORING_WORKERS_SQL}")) == len(affinities))
        seconds_per_image = time_api_scoring(installation, directory, first_index)
    installation.query(f"DELETE {SCORING_WORKERS_SQL}")
    return seconds_per_image


def main(part_names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name, Installation(Path(name, "home")) as installation:
        directory = Path(name)
        rates = measure_machine_rates()
        print(", ".join(f"One {operation}: {rate / 1e9:.0f} GFLOP/s" for operation, rate in rates.items()))
        command_seconds = {model: time_score_command(installation, directory, model, rates) for model in IMAGE_COUNTS}
        if part_names == ["command"]:
            return
        # No analysis worker, whose reports would compete for the CPUs.
        installation.serve("web", "default")
        cpus = os.sched_getaffinity(0)
        worker_seconds = time_workers(installation, directory, [cpus], 10_000)
        one_core_seconds = time_workers(installation, directory, [{min(cpus)}], 20_000)
        two_worker_seconds = time_workers(installation, directory, [{min(cpus)}, {max(cpus)}], 30_000)
        ratio = worker_seconds / command_seconds[WORKER_MODEL]
        print(f"On a worker: {worker_seconds:.3f} s an image, {ratio:.2f} of the command's time")
        speedup = one_core_seconds / two_worker_seconds
        print(f"Two one-core workers: {speedup:.2f} times as fast as one ({one_core_seconds:.3f} s an image)")
