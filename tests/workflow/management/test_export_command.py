"""The `export` command, and the exports of ratings."""

import io
import zipfile

import pandas as pd
import pytest
from django.core.files.base import ContentFile

from annotation import exports
from annotation.importers.parser import read_ratings
from annotation.selectors.labels import LabelSettings
from annotation.services.imports import import_ratings
from faceaudit.images.services.uploads import import_uploaded_file
from faceaudit.jobs.runner import run_job_chunk
from tests.support.helpers import (
    build_zip,
    encode_image,
    make_named_file,
    make_seeded_image,
    run_command,
)
from tests.support.raters import RaterClient, make_study

READERS = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}


@pytest.mark.parametrize("file_format", READERS)
def test_export_in_every_format_has_same_data_and_codebook(image_set, file_format, tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "TRIALS_PER_CHUNK", 5)
    make_study(image_set, images_per_rater=6)
    for scale in (1, 2, 6):
        RaterClient(f"person{scale}").complete_session(race="asian", scale=scale)
    tables = {}
    for subject in ("ratings", "labels", "raters"):
        path = tmp_path / f"{subject}.{file_format}"
        run_command("export", subject, "faces", "--out", path)
        tables[subject] = READERS[file_format](path)
        codebook = (
            pd.read_excel(path, "codebook")
            if file_format == "xlsx"
            else pd.read_csv(tmp_path / f"{subject}.codebook.csv")
        )
        assert set(tables[subject]) <= set(codebook["name"])
        assert "From your own table." not in set(codebook["meaning"])
        assert "person" not in tables[subject].to_csv()
    assert (len(tables["ratings"]), tables["ratings"]["included"].all()) == (3 * 6 * 9, True)
    assert tables["ratings"].query("question == 'skin_tone'")["value"].astype(float).mean() == 3
    assert tables["labels"][["race", "votes", "skin_tone"]].to_numpy().tolist() == [["asian", 3, 3]] * 6
    run_command("export", "raters", "faces", "--identify", "--out", path)
    assert list(READERS[file_format](path)["identifier"]) == ["person1", "person2", "person6"]


@pytest.mark.parametrize("file_format", READERS)
@pytest.mark.parametrize("subject", ["ratings", "labels", "raters"])
def test_export_of_study_without_answers_has_only_header(image_set, file_format, subject, tmp_path):
    make_study(image_set)
    path = tmp_path / f"out.{file_format}"
    run_command("export", subject, "faces", "--out", path)
    assert READERS[file_format](path).shape[0] == 0 < READERS[file_format](path).shape[1]


def test_kept_images_zip_has_original_bytes_and_safe_paths(project):
    files = {
        name: encode_image(make_seeded_image(number))
        for number, name in enumerate(["../up.png", "Zoë/1.png", "split.png"])
    }
    image_set = import_uploaded_file(project, ContentFile(build_zip(files), "faces.zip"))
    run_job_chunk(image_set.job.pk)
    ratings_csv = "image,worker,race\nsplit.png,A1,white\n" + "".join(
        f"../up.png,A{number},white\nZoë/1,A{number},asian\n" for number in "123"
    )
    source = import_ratings(image_set, read_ratings(make_named_file(ratings_csv), {}, {}), LabelSettings())
    archive = zipfile.ZipFile(io.BytesIO(b"".join(exports.stream_kept_images_zip(source))))
    assert archive.namelist() == ["labels.csv", "labels.codebook.csv", "images/__/up.png", "images/Zoë/1.png"]
    assert archive.read("images/Zoë/1.png") == files["Zoë/1.png"]
    assert b"A1" not in exports.build_ratings_export(source).to_bytes()
