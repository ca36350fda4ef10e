"""Tests of the migration that derives the files that requests read from the reports of release 0.1.0."""

import importlib
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.urls import reverse

from analysis.models import Report
from analysis.report import web_files
from analysis.report.bundle import write_bundle
from analysis.selectors import read_report_file
from tests.support.helpers import build_zip, run_command
from tests.support.reports import get_drilldown_urls, get_listed_paths
from tests.support.stored_backups import BACKUP_DIRECTORY, IMAGE_NAMES

migration = importlib.import_module("analysis.migrations.0004_store_web_files")

HTML_MEMBER = "files/projects/1/reports/1/report.html"


@pytest.mark.django_db(transaction=True)
def test_report_of_first_release_once_migrated_has_drilldown_and_variant_without_faces(
    client, django_user_model, tmp_path, caplog
):
    with zipfile.ZipFile(BACKUP_DIRECTORY / "0.1.0.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    # That report was made with --no-faces, so its face markers enclose nothing.
    members[HTML_MEMBER] = members[HTML_MEMBER].replace(b"<!--faces-->", b'<!--faces-->\n<img alt="Face sheet">')
    (tmp_path / "backup.zip").write_bytes(build_zip(members))
    run_command("restore", tmp_path / "backup.zip")
    report = Report.objects.get()
    assert not report.scoring.image_set.reports_show_faces
    assert report.set_changed == report.scoring.image_set.changed
    client.force_login(django_user_model.objects.get(username="admin"))

    urls = get_drilldown_urls(client, report)
    assert sorted(get_listed_paths(client, urls["is.gender=woman&kept=1"])) == IMAGE_NAMES[::2]
    bin_urls = [url for query, url in urls.items() if query.startswith("in.score")]
    assert sorted(path for url in bin_urls for path in get_listed_paths(client, url)) == IMAGE_NAMES
    assert "Face sheet" in client.get(reverse("report_document", args=[report.pk])).text
    download_url = reverse("download_report", args=[report.pk])
    assert client.get(download_url).content == members[HTML_MEMBER]
    without_faces = client.get(f"{download_url}?no-faces").content
    assert b"Face sheet" not in without_faces
    assert without_faces.count(b"<img") == members[HTML_MEMBER].count(b"<img") - 1

    # A damaged or missing bundle stops neither the migration nor the conversion of the HTML.
    default_storage.delete(report.get_storage_name(web_files.HTML_WITHOUT_FACES))
    default_storage.save(report.get_storage_name("bundle.zip"), ContentFile(b"PK truncated"))
    migration.store_web_files(apps, None)
    default_storage.delete(report.get_storage_name("bundle.zip"))
    migration.store_web_files(apps, None)
    assert caplog.text.count("The bundle.zip of report 1 is missing or damaged") == 2
    assert client.get(f"{download_url}?no-faces").content == without_faces
    assert read_report_file(report, "report.html") == members[HTML_MEMBER]


def test_convert_analysed_table_with_escaped_and_missing_cells_restores_values():
    columns = {
        "score": [0.1 + 0.2, np.nan, -1e-300],
        "=site": pd.array(["=web", "007", None], "str"),
        "status": pd.array(["NA", "-1", "'quoted"], "str"),
        "duplicate_of": pd.array([None] * 3, "str"),
    }
    table = pd.DataFrame(columns, pd.Index(["@a.png", "1", "b,c.png"], name="image"))
    converted = migration.convert_analysed_table(write_bundle(table, {}, {}, []))
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(converted)), table, check_exact=True)
