"""Builders of test data, and shortcuts for commands, forms and URLs."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from django.core.management import call_command
from PIL import Image

from faceaudit.images.services.imports import import_images_from_path

SHARED_DATA_DIRECTORY = Path(__file__).parents[3] / "shared" / "data"


def make_seeded_image(seed, resolution=64):
    """Return uint8 pixels of shape (resolution, resolution, 3). The reference scores were computed for these."""
    generator = np.random.RandomState(seed)
    cells = generator.randint(0, 224, (8, 8, 3)).repeat(resolution // 8, 0).repeat(resolution // 8, 1)
    return (cells + generator.randint(0, 32, (resolution, resolution, 3))).astype(np.uint8)


def encode_image(image, image_format="PNG", **options):
    """Return the file content for `image`, a Pillow image or an array of pixels."""
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def write_seeded_images(directory, names):
    """Write a PNG for each of `names`, seeded with its index, and return `directory`."""
    for index, name in enumerate(names):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(encode_image(make_seeded_image(index)))
    return directory


def import_seeded_images(project, directory, names):
    return import_images_from_path(project, write_seeded_images(directory, names), lambda progress: None)


def build_zip(files):
    """Return the bytes of a ZIP archive of `files`, a mapping of member names to contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def make_named_file(content, name="table.csv"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def read_csv(data):
    return pd.read_csv(io.BytesIO(data))


def run_command(*arguments):
    """Run a management command in this process, and return its standard output."""
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output)
    return output.getvalue()


def get_initial_form_data(response):
    """Return the POST data that a browser would send for the unedited form or formset in `response`."""
    form = response.context["form"]
    forms = [form.management_form, *form] if hasattr(form, "forms") else [form]
    return {
        field.html_name: field.value()
        for subform in forms
        for field in subform
        if field.value() is not None and field.value() is not False
    }


def iterate_routes(patterns, prefix="/"):
    """Yield (URL name, route) for every URL under `patterns`, with each parameter written as <name>."""
    for pattern in patterns:
        route = prefix + re.sub(r"\(\?P<(\w+)>.*?\)|<\w+:(\w+)>", r"<\1\2>", str(pattern.pattern)).strip("^$")
        if hasattr(pattern, "url_patterns"):
            yield from iterate_routes(pattern.url_patterns, route)
        else:
            yield pattern.name, route
