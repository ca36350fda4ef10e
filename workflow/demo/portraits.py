"""Synthetic portraits for the demo. Attributes are sampled and then drawn; none is inferred from pixels."""

import io
import random
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

SIDE_LENGTH = 384
# ImageDraw does not antialias, so portraits are drawn at twice the size and then reduced.
CANVAS_SIDE_LENGTH = 2 * SIDE_LENGTH
# Shapes are specified in hundredths of the canvas.
PIXELS_PER_UNIT = CANVAS_SIDE_LENGTH / 100
MEAN_SKIN_TONES = {"asian": 3.0, "black": 5.6, "white": 2.0}
CENTRICITY_KEYS = {"asian": "asiocentricity", "black": "afrocentricity", "white": "eurocentricity"}
LIGHTEST_SKIN = np.array([250, 220, 196])
DARKEST_SKIN = np.array([78, 48, 34])
HAIR_COLOURS = [(28, 24, 24), (52, 36, 28), (96, 62, 38), (130, 130, 134)]
# The proportion of portraits whose race raters disagree on, so that the agreement filter removes some.
AMBIGUOUS_PROPORTION = 0.1

type Colour = tuple[int, ...]


@dataclass(frozen=True)
class Portrait:
    name: str
    # The answers of an attentive rater, by question key. For a list, each rater picks one of its items.
    ground_truth: dict[str, Any]

    def render_png(self) -> bytes:
        buffer = io.BytesIO()
        _draw_portrait(self.ground_truth, random.Random(self.name)).save(buffer, "PNG", compress_level=1)
        return buffer.getvalue()


def generate_portraits(portraits_per_group: int, seed: int = 0) -> list[Portrait]:
    """Return `portraits_per_group` portraits for each of 12 combinations of race, gender and hair, in random order."""
    generator = random.Random(seed)

    def sample_rating(mean: float) -> float:
        return min(7, max(1, generator.gauss(mean, 0.8)))

    groups = list(product(MEAN_SKIN_TONES, ["man", "woman"], ["short", "long"])) * portraits_per_group
    generator.shuffle(groups)
    return [
        Portrait(
            f"drawn-{number:03}.png",
            {
                "race": list(MEAN_SKIN_TONES) if generator.random() < AMBIGUOUS_PROPORTION else race,
                "gender": gender,
                "hair_category": hair_category,
                "skin_tone": sample_rating(MEAN_SKIN_TONES[race]),
                "hair_length": sample_rating(5.8 if hair_category == "long" else 2),
                "masculinity": sample_rating(5.5 if gender == "man" else 2.5),
                "femininity": sample_rating(2.5 if gender == "man" else 5.5),
                **{key: sample_rating(5.5 if group == race else 2) for group, key in CENTRICITY_KEYS.items()},
            },
        )
        for number, (race, gender, hair_category) in enumerate(groups, 1)
    ]


def _draw_portrait(attributes: dict[str, Any], generator: random.Random) -> Image.Image:
    hair_colour = generator.choice(HAIR_COLOURS)
    image = Image.new("RGB", (CANVAS_SIDE_LENGTH, CANVAS_SIDE_LENGTH), _sample_muted_colour(generator, 130, 225))
    _draw_person(ImageDraw.Draw(image), attributes, hair_colour, _sample_muted_colour(generator, 50, 170))
    # Without a random crop, the importer would flag all portraits as near duplicates.
    left, top, right, bottom = (generator.uniform(0, 12) * PIXELS_PER_UNIT for _ in range(4))
    image = image.resize(image.size, box=(left, top, CANVAS_SIDE_LENGTH - right, CANVAS_SIDE_LENGTH - bottom / 2))
    text_position = (2 * PIXELS_PER_UNIT, 2 * PIXELS_PER_UNIT)
    ImageDraw.Draw(image).text(text_position, "Simulated", (40, 40, 40), font_size=3.6 * PIXELS_PER_UNIT)
    return image.reduce(2)


def _draw_person(
    draw: ImageDraw.ImageDraw, attributes: dict[str, Any], hair_colour: Colour, shirt_colour: Colour
) -> None:
    skin_rgb = LIGHTEST_SKIN + (DARKEST_SKIN - LIGHTEST_SKIN) * (attributes["skin_tone"] - 1) / 6
    skin_colour = _to_colour(skin_rgb)
    shadow_colour = _to_colour(skin_rgb * 0.82)
    lip_colour = _to_colour(skin_rgb * (0.85, 0.55, 0.6))
    face_half_width = 17 + 0.55 * attributes["masculinity"]
    hair_bottom = 30 + 8.5 * attributes["hair_length"]
    hair_half_width = face_half_width + 1 + 0.7 * attributes["hair_length"]
    hair_half_height = (hair_bottom - 14) / 2
    hair_box = _compute_box(0, (14 + hair_bottom) / 2, hair_half_width, hair_half_height)
    eyebrow_width = round((0.5 + 0.16 * attributes["masculinity"]) * PIXELS_PER_UNIT)

    # From back to front: hair, shoulders, neck, face and fringe.
    draw.rounded_rectangle(hair_box, min(20, hair_half_height - 1) * PIXELS_PER_UNIT, hair_colour)
    draw.ellipse(_compute_box(0, 106, 36, 25), shirt_colour)
    draw.rounded_rectangle(_compute_box(0, 74, 8, 13), 7 * PIXELS_PER_UNIT, shadow_colour)
    draw.ellipse(_compute_box(0, 48, face_half_width, 27), skin_colour)
    draw.chord(_compute_box(0, 38, face_half_width + 0.5, 20), 195, 345, hair_colour)
    for eye_x in (-8, 8):
        draw.ellipse(_compute_box(eye_x, 46, 3.8, 2.2), "white")
        draw.ellipse(_compute_box(eye_x, 46, 1.8, 1.9), (45, 32, 26))
        draw.arc(_compute_box(eye_x, 43, 5, 3), 215, 325, hair_colour, eyebrow_width)
    # The nose and the mouth.
    draw.arc(_compute_box(0, 54, 3.2, 3), 20, 160, shadow_colour, round(PIXELS_PER_UNIT))
    draw.chord(_compute_box(0, 63, 6.5, 1.5 + 0.3 * attributes["femininity"]), 0, 180, lip_colour)


def _sample_muted_colour(generator: random.Random, min_grey: int, max_grey: int) -> Colour:
    grey = generator.randint(min_grey, max_grey)
    return tuple(grey + generator.randint(-25, 25) for _ in range(3))


def _to_colour(rgb: np.ndarray) -> Colour:
    return tuple(int(channel) for channel in rgb)


def _compute_box(x: float, y: float, half_width: float, half_height: float) -> list[float]:
    """Return [left, top, right, bottom] in pixels. `x` is measured from the vertical centre line, `y` from the top."""
    box = 50 + x - half_width, y - half_height, 50 + x + half_width, y + half_height
    return [PIXELS_PER_UNIT * coordinate for coordinate in box]
