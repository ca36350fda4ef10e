"""python -m benchmarks.gpu [DEVICE [RESOLUTION]]: the discriminator's throughput, from arrays and from PNG files.

It requires only PyTorch, NumPy and Pillow. The weights are seeded and the images are synthetic.
"""

import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from faceaudit.lib.devices import select_device
from scoring.backends.stylegan.catalogue import CONTROLS
from scoring.backends.stylegan.discriminator import Discriminator
from scoring.backends.stylegan.weights import Weights, generate_seeded_weights

FFHQ_IMAGE_COUNT = 70_000
IMAGE_COUNT = 64
# Each file is read this many times in a pass, so that filling and draining the pipeline is a small part of it.
FILE_REPEAT_COUNT = 32
PREFETCH_BATCH_COUNT = 2
MIN_SECONDS = 3
# This module also runs on Python 3.12, which has neither os.process_cpu_count nor Executor.map(buffersize=).
CPU_COUNT = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def generate_image(seed: int, resolution: int) -> np.ndarray:
    """Return smooth shapes plus noise, so that PNG cannot compress the image to a trivial size."""
    generator = np.random.default_rng(seed)
    shapes = Image.fromarray(generator.integers(0, generator.integers(60, 240), (12, 12, 3), np.uint8))
    noise = generator.integers(0, 12, (resolution, resolution, 1), np.uint8)
    return np.asarray(shapes.resize((resolution, resolution))).clip(0, 240) + noise


def measure_rate(process_images: Callable[[], object], image_count: int) -> float:
    """Return images per second for `process_images`, which must wait for the device."""
    start_time = time.perf_counter()
    call_count = 0
    while time.perf_counter() - start_time < MIN_SECONDS:
        process_images()
        call_count += 1
    return call_count * image_count / (time.perf_counter() - start_time)


def time_network(weights: Weights, images: Sequence[np.ndarray], device: str) -> Discriminator:
    """Print the rate of each implementation and precision from arrays in host memory. Return the fastest model."""
    print("precision  implementation  start-up  images/s  ratio to stock  max error / SD")
    reference_scores: list[float] = []
    rates_by_model = {}
    for precision in ("float32", "mixed") if device == "cuda" else ("float32",):
        for use_stock in (True, False):
            start_time = time.perf_counter()
            model = Discriminator(weights, device=device, precision=precision)
            if use_stock:
                model.extractor.disable_kernels()
            scores = model.compute_scores(images)
            startup_seconds = time.perf_counter() - start_time
            rate = measure_rate(partial(model.compute_scores, images), len(images))
            rates_by_model[model] = rate
            if use_stock:
                stock_rate = rate
            if not reference_scores:
                reference_scores = scores
            error = np.abs(np.subtract(scores, reference_scores)).max() / np.std(reference_scores)
            print(
                f"{precision:9}  {model.implementation:14}  {startup_seconds:6.1f} s  {rate:8,.0f}"
                f"  {rate / stock_rate:14.1f}  {error:14.3%}"
            )
    return max(rates_by_model, key=lambda model: rates_by_model[model])


def decode_file(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image)


def time_files(model: Discriminator, images: Sequence[np.ndarray], directory: Path) -> None:
    """Print the rate of decoding and scoring PNG files, and its ratio to the rate of decoding alone."""

    def write_file(index: int) -> Path:
        path = directory / f"{index}.png"
        Image.fromarray(images[index]).save(path)
        return path

    pool = ThreadPoolExecutor(CPU_COUNT)
    paths = list(pool.map(write_file, range(len(images)))) * FILE_REPEAT_COUNT

    def process_files(process_batch: Callable[[Sequence[np.ndarray]], object]) -> None:
        pending_batches = deque()
        for batch_paths in batched(paths, model.batch_size):
            pending_batches.append(pool.map(decode_file, batch_paths))
            if len(pending_batches) > PREFETCH_BATCH_COUNT:
                process_batch(list(pending_batches.popleft()))
        for batch in pending_batches:
            process_batch(list(batch))

    decoding_rate = measure_rate(partial(process_files, len), len(paths))
    scoring_rate = measure_rate(partial(process_files, model.compute_scores), len(paths))
    megabytes = np.mean([path.stat().st_size for path in paths]) / 10**6
    print(f"Decoding PNG files of {megabytes:.2f} MB on {CPU_COUNT} cores: {decoding_rate:,.0f} images/s")
    print(
        f"Decoding and scoring ({model.precision}, {model.implementation}): {scoring_rate:,.0f} images/s, "
        f"{scoring_rate / decoding_rate:.2f} of decoding alone; "
        f"{FFHQ_IMAGE_COUNT:,} images in {FFHQ_IMAGE_COUNT / scoring_rate / 60:.1f} minutes"
    )


def main(arguments: list[str]) -> None:
    device = arguments[0] if arguments else "cuda"
    resolution = int(arguments[1]) if len(arguments) > 1 else 1024
    if device == "cuda" and select_device().name != "cuda":
        print(select_device().warning or "There is no GPU. With the arguments `cpu 64`, this runs on the CPU.")
        return
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else 'CPU'}, PyTorch {torch.__version__}")
    weights = generate_seeded_weights(*CONTROLS[f"untrained-{resolution}"])
    images = [generate_image(seed, resolution) for seed in range(IMAGE_COUNT)]
    fastest_model = time_network(weights, images, device)
    with tempfile.TemporaryDirectory() as directory:
        time_files(fastest_model, images, Path(directory))


if __name__ == "__main__":
    main(sys.argv[1:])
