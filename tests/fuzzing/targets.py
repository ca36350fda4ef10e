"""The fuzz targets: valid samples of each file format, and a call of the service or command that reads it.

A builder imports the heavy libraries that it needs, so that they count only towards its own process's memory limit.
"""

import gzip
import hashlib
import json
import pickle
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.management import CommandError
from django.db import connection, transaction
from PIL import Image, ImageCms

from analysis.services.table_import import prepare_table_upload
from annotation.services.imports import prepare_ratings_import
from faceaudit.backups.archive_format import FILES_PREFIX, MANIFEST_NAME
from faceaudit.backups.validation import open_validated_archive
from faceaudit.exceptions import InputError
from faceaudit.images.processing.decoding import decode_image, decode_thumbnail
from faceaudit.images.processing.perceptual_hash import compute_perceptual_hash
from faceaudit.images.services.imports import import_image_names, import_images_from_path
from faceaudit.projects.models import Project
from tests.annotation.importers.test_layouts import LAYOUTS
from tests.annotation.importers.test_qualtrics import LOOP_AND_MERGE_TEMPLATE
from tests.support.helpers import build_zip, encode_image, make_seeded_image, run_command
from tests.support.stored_backups import BACKUP_DIRECTORY
from tests.support.workbooks import TYPED_TABLE_PATHS, XLS_PATH, build_ods, build_xlsx, read_zip_members

IMAGE_NAMES = ["001", "Zoë", "x", "y", "a.jpg", "b.jpg"]
TABLE_ROWS = [
    ["image", "score", "race", "gender", "skin_tone", "red", "green", "blue", "person", "note"],
    ["001", 1.5, "Black", "woman", 6, 120, 100, 90, "p1", "=1+1"],
    ["Zoë", -2.25, "White", "man", 2.5, 200, 180, 170, "p2", "a b"],
    ["x", 1000, "Asian", "man", 3, 180, 150, 120, "p2", "NA"],
]
RATINGS_SAMPLES = {
    "long.csv": "image,rater,question,value,included\nx,a,race,Black,true\nx,b,age,31,no\ny,a,skin_tone,2,true\n",
    "qualtrics.csv": LOOP_AND_MERGE_TEMPLATE.format("a.jpg", "b.jpg"),
    "mturk.csv": (
        "HITId,AssignmentId,WorkerId,AssignmentStatus,Input.image_url,Answer.race.Black,Answer.race.White,Answer.age\n"
        "H,A1,W1,Approved,https://example.org/a.jpg,true,false,31\nH,A2,W2,Rejected,b.jpg,false,true,40\n"
    ),
    "mturk-json.csv": (
        "HITId,AssignmentId,WorkerId,AssignmentStatus,Input.image_url,Answer.taskAnswers\n"
        'H,A1,W1,Approved,a.jpg,"[{""race"": {""Black"": true, ""White"": false}, ""skin_tone"": 5}]"\n'
    ),
    **{f"layout-{index}.csv": text for index, (text, options) in enumerate(LAYOUTS.values()) if not options},
}


class Target(NamedTuple):
    # {file name: valid content}
    samples: dict[str, bytes]
    # Takes the mutated file's path and its sample's name.
    read: Callable[[Path, str], object]
    # The approximate duration of a case, as a multiple of the fastest targets'.
    relative_cost: int = 1
    update_members: Callable[[dict[str, bytes]], None] | None = None


def import_and_roll_back(prepare_import, path, name):
    """Preview and store an uploaded table or ratings file, as the page and the API do."""
    with transaction.atomic():
        image_set = import_image_names(Project.get_or_create_by_name("fuzzing"), "names", IMAGE_NAMES)
        prepared = prepare_import(image_set, ContentFile(path.read_bytes(), name), {}, {}, {})
        prepared.build_preview()
        prepared.store()
        transaction.set_rollback(True)


def run_reading_command(command, path, _name):
    try:
        run_command(command, path)
    except CommandError as error:
        raise InputError(str(error)) from None


def build_text_table_target():
    def join_cells(delimiter):
        return "".join(delimiter.join(map(str, row)) + "\n" for row in TABLE_ROWS)

    samples = {
        "commas.csv": join_cells(",").encode(),
        "semicolons.csv": f"Title\n\n{join_cells(';')}".replace(".", ",").encode("cp1252"),
        "tabs.tsv": join_cells("\t").encode("utf-16"),
        "spaces.txt": b"2\nHat score\nx  1 -1.5\ny -1  2\n",
        "write-table.tsv": b'"image"\t"race"\n"1"\t"x"\tNA\n"2"\t"y"\t"White"\n',
    }
    return Target(samples, partial(import_and_roll_back, prepare_table_upload), relative_cost=3)


def build_workbook_target():
    cells = {
        f"{chr(ord('A') + column_index)}{row_number}": value
        for row_number, row in enumerate(TABLE_ROWS, 1)
        for column_index, value in enumerate(row)
    }
    samples = {"table.xlsx": build_xlsx(cells), "table.ods": build_ods(TABLE_ROWS), "table.xls": XLS_PATH.read_bytes()}
    return Target(samples, partial(import_and_roll_back, prepare_table_upload), relative_cost=10)


def build_typed_table_target():
    # Stored samples, since pyarrow's allocator would exhaust this process's memory limit.
    samples = {path.name: path.read_bytes() for path in TYPED_TABLE_PATHS}
    return Target(samples, partial(import_and_roll_back, prepare_table_upload), relative_cost=33)


def build_table_archive_target():
    header, *rows = (",".join(map(str, row)) + "\n" for row in TABLE_ROWS)
    samples = {
        "table.csv.gz": gzip.compress("".join([header, *rows]).encode(), mtime=0),
        "tables.zip": build_zip({f"part-{index}.csv": header + row for index, row in enumerate(rows)}),
    }
    return Target(samples, partial(import_and_roll_back, prepare_table_upload), relative_cost=10)


def build_ratings_target():
    samples = {name: text.encode() for name, text in RATINGS_SAMPLES.items()}
    return Target(samples, partial(import_and_roll_back, prepare_ratings_import), relative_cost=4)


def build_image_samples():
    pixels = make_seeded_image(0, 16)
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x011A: 72.0, 0x010F: "Maker"})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Bytes 24 to 35 are the profile's creation time.
    metadata = {"exif": exif.tobytes(), "icc_profile": profile[:24] + bytes(12) + profile[36:]}
    samples = {
        f"image.{image_format.lower()}": encode_image(pixels, image_format, **metadata)
        for image_format in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF")
    }
    return samples | {
        "image.bmp": encode_image(pixels, "BMP"),
        "image.gif": encode_image(pixels, "GIF", transparency=0),
        "16-bit.png": encode_image(pixels[..., 0].astype(np.uint16) * 257),
        "cmyk.tiff": encode_image(Image.fromarray(pixels).convert("CMYK"), "TIFF", compression="tiff_lzw"),
    }


def build_image_target():
    def decode(path, _name):
        thumbnail, _ = decode_thumbnail(path.read_bytes(), 8)
        compute_perceptual_hash(thumbnail)
        np.asarray(decode_image(path.read_bytes()))

    return Target(build_image_samples(), decode)


def build_image_zip_target():
    def import_archive(path, _name):
        with transaction.atomic():
            import_images_from_path(Project.get_or_create_by_name("fuzzing"), path, lambda progress: None)
            transaction.set_rollback(True)

    images = build_image_samples()
    members = {"faces/Zoë.jpg": images["image.jpeg"], "faces/b.png": images["image.png"], "notes.txt": b"text"}
    return Target({"images.zip": build_zip(members)}, import_archive, relative_cost=3)


def build_checkpoint_target():
    from scoring.backends.stylegan.checkpoint_reader import read_checkpoint
    from scoring.backends.stylegan.weights import Weights
    from tests.scoring.test_checkpoints import SERIALIZERS, WEIGHTS

    def read(path, name):
        with path.open("rb") as file:
            Weights.from_safetensors(read_checkpoint(file, name).weights.to_safetensors())

    samples = {name.replace(" ", "-"): serialize() for name, serialize in SERIALIZERS.items()}
    samples["tensorflow"] = pickle.dumps([None, TensorFlowNetwork(WEIGHTS), None], 3)
    return Target(samples, read, relative_cost=2)


class TensorFlowNetwork:
    """Pickles with the attributes of a `dnnlib.tflib.Network`."""

    def __init__(self, weights):
        self.static_kwargs = {"conv_clamp": 256, "resample_kernel": [1, 3, 3, 1]}
        self.variables = [
            (name, array.transpose(2, 3, 1, 0) if array.ndim == 4 else array.T)
            for name, array in weights.tensors.items()
        ]


def build_bundle_target():
    from analysis.formatting import label_contrasts
    from analysis.options import AnalysisOptions
    from analysis.report.bundle import REQUIRED_MEMBERS, write_bundle
    from analysis.stats.pipeline import analyse_outcome
    from faceaudit.tables.writers.csv import serialize_csv
    from scoring.backends.base import Outcome
    from tests.support.audit_tables import simulate_audit_table

    def update_checksums(members):
        try:
            manifest = json.loads(members["manifest.json"])
            manifest["sha256"].update({name: hashlib.sha256(members[name]).hexdigest() for name in REQUIRED_MEMBERS})
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            return
        members["manifest.json"] = json.dumps(manifest).encode()

    # Without predictors no regression is sampled, which would take seconds per case.
    table = simulate_audit_table(30)[["score", "gender"]].assign(luminance=np.linspace(0, 1, 30))
    outcome, options = Outcome(), AnalysisOptions(groups=["gender"], baselines={"gender": "man"})
    results = analyse_outcome(table, options, outcome, [outcome], {})
    summary = {
        "caveats": {"Simulated": "These are not real faces."},
        "counts": results.counts,
        "outcomes": [{"name": outcome.name, "line": results.line._asdict()}],
        "provenance": {"versions": {"numpy": "1"}, "options": vars(options), "scorer": {"outcomes": [{}]}},
    }
    files = {
        "summary.json": json.dumps(summary).encode(),
        "gaps.csv": serialize_csv(label_contrasts(results.contrasts).assign(outcome=outcome.name)),
        "posteriors.csv": serialize_csv(results.posteriors.assign(outcome=outcome.name)),
    }
    samples = {"bundle.zip": write_bundle(results.table, {}, files, [])}
    return Target(samples, partial(run_reading_command, "reproduce"), 8, update_checksums)


def build_summary_target():
    from analysis.stats.power_analysis import Pilot

    pilot = Pilot("race", groups=2, comparisons=1, score_sd=2.0, sds=[1.0, 1.1], reliabilities={"skin_tone": 0.6})
    summary = {"caveats": {"Simulated": "These are not real faces."}, "pilot": vars(pilot), "pilot_outcome": "score"}
    return Target({"summary.json": json.dumps(summary).encode()}, partial(run_reading_command, "plan"), 10)


def build_backup_samples():
    """Return the backup of 0.1.0 with only one of its stored files, so that most mutations change a table."""
    members = read_zip_members((BACKUP_DIRECTORY / "0.1.0.zip").read_bytes())
    for name in [name for name in members if name.startswith(FILES_PREFIX)][1:]:
        del members[name]
    members[MANIFEST_NAME] = json.dumps(json.loads(members[MANIFEST_NAME]) | {"files": 1})
    return {"backup.zip": build_zip(members)}


def build_backup_validation_target():
    def validate(path, _name):
        with open_validated_archive(path):
            pass

    return Target(build_backup_samples(), validate, relative_cost=12)


def build_restore_target():
    def restore(path, name):
        connection.close()
        for database_path in settings.FACEAUDIT_HOME.glob(f"{Path(connection.settings_dict['NAME']).name}*"):
            database_path.unlink()
        shutil.rmtree(settings.MEDIA_ROOT, ignore_errors=True)
        run_reading_command("restore", path, name)

    return Target(build_backup_samples(), restore, relative_cost=500)


# The restore target is last, because it replaces the database.
TARGET_BUILDERS = {
    "text-table": build_text_table_target,
    "workbook": build_workbook_target,
    "typed-table": build_typed_table_target,
    "table-archive": build_table_archive_target,
    "ratings": build_ratings_target,
    "image": build_image_target,
    "image-zip": build_image_zip_target,
    "checkpoint": build_checkpoint_target,
    "bundle": build_bundle_target,
    "summary": build_summary_target,
    "backup": build_backup_validation_target,
    "restore": build_restore_target,
}
