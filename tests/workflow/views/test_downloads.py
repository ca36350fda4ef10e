"""The downloads page, and downloads of a report's files."""

import io
import re
import zipfile

from tests.support.helpers import read_csv


def test_downloads_return_report_files_and_link_every_export(populated_project, owner_client):
    assert "attachment" in owner_client.get("/admin/report/1/report.html")["Content-Disposition"]
    archive = zipfile.ZipFile(io.BytesIO(owner_client.get("/admin/report/1/report.zip").getvalue()))
    assert list(read_csv(archive.read("labels.csv"))["status"]) == ["kept", "kept"]
    assert b"25-34: 3" in archive.read("report.html")

    csv_urls = re.findall(r'href="([^"]*format=csv)"', owner_client.get("/admin/set/1/downloads/").text)
    assert [url.removesuffix("format=csv") for url in csv_urls] == [
        "/admin/ratings/1/labels/?",
        "/admin/ratings/1/labels/?all&amp;",
        "/admin/ratings/1/ratings/?",
        "/admin/ratings/1/raters/?",
        "/admin/ratings/1/raters/?identify&amp;",
        "/admin/scoring/1/scores/?",
        "/admin/report/1/table/?",
    ]
