"""A trivial scorer, and a report job without statistics or figures. The job's reading and storing are unchanged."""

import json
from dataclasses import asdict
from importlib.metadata import EntryPoint, EntryPoints

import pandas as pd

from analysis import jobs as report_jobs
from analysis.report import web_files
from analysis.report.files import ReportFiles
from analysis.stats.design import prepare_analysis_table
from analysis.stats.power_analysis import Pilot
from faceaudit.tables.writers.csv import serialize_csv
from scoring.backends import python_callable

STUB_MODEL = "plugin:stub"
STUB_PILOT = Pilot(factor="race", groups=2, comparisons=1, score_sd=1, sds=[1, 1])


def score_images(images):
    """Return the red value of each image's top left pixel."""
    return [image.getpixel((0, 0))[0] for image in images]


def build_stub_summary(inputs, analyses):
    """`images` is {path: [SHA-256, score]}, as the report read them."""
    rows = inputs.audit.rows
    return {
        "images": {row.Index: [row.sha256, None if pd.isna(row.score) else row.score] for row in rows.itertuples()},
        "outcomes": [outcome._asdict() for outcome in inputs.description.outcomes],
        "pilot": asdict(STUB_PILOT),
    }


def build_stub_files(inputs, analyses, summary):
    inputs.load_thumbnails(list(inputs.audit.rows.index[:1]))
    table, _ = prepare_analysis_table(inputs.audit.rows, inputs.options)
    published = {
        "summary.json": json.dumps(summary).encode(),
        "audit_table.csv": serialize_csv(inputs.audit.rows.reset_index()),
        "report.html": b"",
        "bundle.zip": b"",
    }
    return ReportFiles(published, {web_files.ANALYSED_TABLE: table.to_parquet(), web_files.HTML_WITHOUT_FACES: b""})


def install_stub_pipeline(monkeypatch, settings):
    entry_point = EntryPoint("stub", f"{__name__}:score_images", python_callable.ENTRY_POINT_GROUP)
    monkeypatch.setattr(python_callable, "entry_points", lambda group: EntryPoints([entry_point]))
    monkeypatch.setattr(report_jobs, "analyse_outcomes", lambda inputs: [None])
    monkeypatch.setattr(report_jobs, "build_summary", build_stub_summary)
    monkeypatch.setattr(report_jobs, "build_files", build_stub_files)
    # A configured path is never downloaded to, and without the model a report skips face detection.
    settings.LANDMARK_MODEL = str(settings.MEDIA_ROOT / "missing.dat")
