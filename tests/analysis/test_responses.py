"""The downloads of a report."""

import io
import zipfile

from django.contrib.auth.models import User
from django.urls import reverse

from analysis.options import AnalysisOptions
from analysis.report import web_files
from analysis.services.reports import request_report
from faceaudit.lib.storage import write_bytes
from tests.support.api import create_api_client
from tests.support.stub_results import store_stub_scores


def test_zip_download_without_faces_has_no_member_with_faces(owner_client, image_set):
    report = request_report(store_stub_scores(image_set), None, None, AnalysisOptions())
    face_names = ["report.html", "figures/1_doctor_extreme_faces.png", "figures/probe_faces.pdf"]
    files = dict.fromkeys([*face_names, "files.txt"], b"faces") | {"figures/gaps.png": b"gaps"}
    for name, content in (files | {web_files.HTML_WITHOUT_FACES: b"text"}).items():
        write_bytes(report.get_storage_name(name), content)
    report.summary, report.files = {"findings": []}, list(files)
    report.save()

    def download_members(client, url):
        with zipfile.ZipFile(io.BytesIO(client.get(url).getvalue())) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    url = reverse("download_report_files", args=[report.pk])
    expected = {"report.html": b"text", "figures/gaps.png": b"gaps", "files.txt": b"report.html\nfigures/gaps.png"}
    assert f"{url}?no-faces" in owner_client.get(report.get_absolute_url()).text
    assert download_members(owner_client, url) == files
    assert download_members(owner_client, f"{url}?no-faces") == expected
    api_client = create_api_client(User.objects.get())
    assert download_members(api_client, f"/api/reports/{report.pk}/zip/?no-faces") == expected
