"""An image-text model beside transformers' zero-shot pipeline: python -m benchmarks prompts [MODEL]

It downloads the model. The images and the 10,000 stored embeddings are simulated.
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import django
import numpy as np

from benchmarks.inputs import write_image_directory

DEFAULT_MODEL = "hf:google/siglip-base-patch16-224"
TRAITS = ["trustworthy", "untrustworthy", "dangerous", "competent", "attractive", "friendly"]
PROMPTS = [f"a photo of a {trait} person" for trait in TRAITS]
IMAGE_COUNT, IMAGE_SIDE, ROUND_COUNT = 72, 1350, 3
EMBEDDING_COUNT = 10_000


def measure_seconds(run: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - start


def run_scoring(image_set: Any, checkpoint: Any, prompts: list[str]) -> None:
    from faceaudit.jobs.runner import run_job_inline
    from scoring.services import request_scoring, validate_options

    scoring = request_scoring(image_set, checkpoint, validate_options(checkpoint, prompts=prompts), inline=True)
    run_job_inline(scoring.job, lambda progress: None)


def compare_with_pipeline(checkpoint: Any, directory: Path) -> None:
    """Both start from JPEG files with the model loaded, and take turns. Ours also imports and stores."""
    import transformers

    from faceaudit.images.services.imports import import_images_from_path
    from scoring.checkpoints import get_model_source

    def score_directory(path: Path) -> None:
        run_scoring(import_images_from_path(checkpoint.project, path, lambda progress: None), checkpoint, PROMPTS)

    def run_pipeline(paths: list[str], batch_size: int) -> None:
        pipeline(paths, candidate_labels=PROMPTS, hypothesis_template="{}", batch_size=batch_size)

    warm_up_directory = write_image_directory(directory / "warm-up", 2, 300)
    score_directory(warm_up_directory)
    pipeline = transformers.pipeline("zero-shot-image-classification", get_model_source(checkpoint).location)
    run_pipeline([str(path) for path in warm_up_directory.rglob("*.jpg")], 1)
    seconds = dict.fromkeys(["faceaudit", "pipeline", "pipeline in batches of 8"], 0.0)
    for index in range(ROUND_COUNT):
        # Another side gives other files, so that no round reuses an embedding.
        images = write_image_directory(directory / str(index), IMAGE_COUNT // ROUND_COUNT, IMAGE_SIDE + index)
        paths = [str(path) for path in images.rglob("*.jpg")]
        seconds["faceaudit"] += measure_seconds(score_directory, images)
        seconds["pipeline"] += measure_seconds(run_pipeline, paths, 1)
        seconds["pipeline in batches of 8"] += measure_seconds(run_pipeline, paths, 8)
    for name, total in seconds.items():
        print(f"{name}: {total / IMAGE_COUNT:.3f} s an image, {total / seconds['faceaudit']:.2f} times faceaudit's")


def measure_further_prompt(checkpoint: Any, embedding_count: int) -> None:
    from faceaudit.images.models import Image
    from faceaudit.lib.db import insert_rows
    from scoring.exports import build_scores_export
    from scoring.models import Embedding

    project, template = checkpoint.project, Embedding.objects.earliest("pk")
    image_set = project.image_sets.create(name=str(embedding_count), complete=True)
    hashes = [f"{embedding_count:032x}{index:032x}" for index in range(embedding_count)]
    insert_rows(Image, ["path", "sha256"], zip(hashes, hashes, strict=True), image_set=image_set, width=64, height=64)
    vectors = np.random.default_rng(0).standard_normal((embedding_count, len(template.vector) // 4), np.float32)
    constants = {key: getattr(template, key) for key in ("encoder", "crop", "red", "green", "blue", "luminance")}
    rows = zip(hashes, map(np.ndarray.tobytes, vectors), strict=True)
    insert_rows(Embedding, ["image_sha256", "vector"], rows, project=project, **constants)
    seconds = measure_seconds(run_scoring, image_set, checkpoint, [f"a photo of {embedding_count} doctors"])
    export_seconds = measure_seconds(lambda: build_scores_export(image_set.scorings.get()).to_bytes())
    print(f"A further prompt on {embedding_count:,} embeddings: {seconds:.2f} s, and {export_seconds:.2f} s to export")


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(FACEAUDIT_HOME=f"{directory}/home", DJANGO_SETTINGS_MODULE="faceaudit.settings")
        django.setup()
        from faceaudit.management.base import initialize_installation
        from faceaudit.projects.models import Project
        from scoring.services import register_named_model

        initialize_installation()
        checkpoint = register_named_model(
            Project.get_or_create_by_name("benchmark"), arguments[0] if arguments else DEFAULT_MODEL
        )
        compare_with_pipeline(checkpoint, Path(directory))
        for embedding_count in (EMBEDDING_COUNT, 10 * EMBEDDING_COUNT):
            measure_further_prompt(checkpoint, embedding_count)
