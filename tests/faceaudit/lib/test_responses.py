import pytest
from django.http import HttpResponse

from faceaudit.lib.responses import build_download_response, build_streaming_download_response
from faceaudit.projects.audit_log import log_download


@pytest.mark.parametrize(
    ("filename", "expected_header"),
    [
        ("labels.csv", 'attachment; filename="labels.csv"'),
        ('a"b.csv', r'attachment; filename="a\"b.csv"'),
        ("顔.csv", "attachment; filename*=utf-8''%E9%A1%94.csv"),
    ],
)
def test_download_response_with_any_filename_has_valid_header_and_is_logged(rf, project, filename, expected_header):
    request = rf.get("/export/")
    request.user = "member"
    for response in (
        build_download_response(b"a", filename, "text/csv"),
        build_streaming_download_response(iter([b"a"]), filename, "text/csv"),
    ):
        assert (response["Content-Disposition"], response["Content-Type"]) == (expected_header, "text/csv")
        assert response.getvalue() == b"a"
        log_download(request, project, response)
    log_download(request, project, HttpResponse())
    assert [str(entry) for entry in project.events.all()] == [f"member: Exported {filename} from /export/"] * 2
