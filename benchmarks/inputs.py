"""Synthetic inputs. The images cost as much to decode and to transfer as photographs do."""

import io
import math
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from annotation.questions import PAPER_QUESTIONS, SCALE_KEYS
from faceaudit.lib.concurrency import map_concurrently
from scoring.measures.colour import CHANNELS

RATERS_PER_IMAGE = 3
IMAGES_PER_RATER = 50


def format_image_path(index: int) -> str:
    return f"group{index % 4}/{index}.jpg"


def generate_jpeg(seed: int, side_length: int) -> bytes:
    generator = np.random.default_rng(seed)
    shapes = Image.fromarray(generator.integers(0, 230, (12, 12, 3), np.uint8)).resize((side_length, side_length))
    noise = generator.integers(0, 20, (side_length, side_length, 1), np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(np.asarray(shapes) + noise).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def write_zip(path: Path, image_count: int, side_length: int, first_index: int = 0) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for index in range(first_index, first_index + image_count):
            archive.writestr(format_image_path(index), generate_jpeg(index, side_length))
    return path


def write_image_directory(directory: Path, image_count: int, side_length: int) -> Path:
    contents = map_concurrently(partial(generate_jpeg, side_length=side_length), range(image_count))
    for index, content in enumerate(contents):
        path = directory / format_image_path(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return directory


def write_ratings(path: Path, answer_count: int, image_count: int = 70_000) -> Path:
    """Write about `answer_count` answers to the paper's questions as a CSV file in the long layout."""
    generator = np.random.default_rng(0)
    questions = [question for question in PAPER_QUESTIONS if question.required]
    trial_count = math.ceil(answer_count / len(questions))
    trial_indices = np.arange(trial_count)
    image_indices = trial_indices // RATERS_PER_IMAGE % image_count
    panel_indices = trial_indices // (RATERS_PER_IMAGE * IMAGES_PER_RATER)
    rater_ids = panel_indices * RATERS_PER_IMAGE + trial_indices % RATERS_PER_IMAGE
    trials = pd.DataFrame({"image": [format_image_path(index) for index in image_indices], "rater": rater_ids})
    for question in questions:
        offsets = generator.integers(0, 7, trial_count)
        errors = np.where(generator.random(trial_count) < 0.2, offsets, 0)
        true_options = generator.integers(0, 7, image_count)[image_indices]
        trials[question.key] = np.array(question.values)[(true_options + errors) % len(question.values)]
    trials.melt(["image", "rater"], var_name="question").to_csv(path, index=False)
    return path


def simulate_table(row_count: int) -> pd.DataFrame:
    """Return colours, rating scales and a score, with predictors as collinear as the paper's."""
    generator = np.random.default_rng(0)
    lightness, darkness, masculinity = generator.normal(size=(3, row_count))
    table = pd.DataFrame({key: 125 + 30 * lightness + generator.normal(0, 10, row_count) for key in CHANNELS})
    latent_factors = {
        "skin_tone": darkness,
        "afrocentricity": darkness,
        "eurocentricity": -darkness,
        "masculinity": masculinity,
        "femininity": -masculinity,
        "hair_length": -masculinity / 2,
    }
    for key in SCALE_KEYS:
        noise_sd = 0.2 if key in ("masculinity", "femininity") else 1
        table[key] = 4 + 1.8 * latent_factors.get(key, 0) + generator.normal(0, noise_sd, row_count)
    mean = 0.6 * table["red"] - 0.3 * table["green"] - 2 * table["afrocentricity"] - table["hair_length"]
    return table.assign(score=generator.normal(mean, 20))
