"""Behaviour that must be equal on SQLite and PostgreSQL, although their defaults differ."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import xlsxwriter
from django.contrib.auth.models import User
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from annotation.models import Study, Trial
from annotation.prolific.models import Order
from annotation.selectors.labels import get_included_ratings
from faceaudit.exceptions import InputError
from faceaudit.images.models import Image
from faceaudit.jobs.models import Job
from faceaudit.lib.db import insert_rows, sanitize_text
from faceaudit.projects.models import Role
from faceaudit.projects.services import set_recruitment_access
from faceaudit.tables.reader import read_table
from scoring.services import register_checkpoint_file, register_named_model, request_scoring
from tests.support.helpers import make_named_file
from tests.support.raters import RaterClient, make_study
from tests.workflow.test_url_permissions import iterate_urls

SPECIAL_CHARACTER_TEXT = st.text(st.sampled_from("\0\ud800\\N\t\n\r\"'.é😀"), max_size=8)


@given(SPECIAL_CHARACTER_TEXT)
def test_insert_rows_with_sanitized_text_replaces_only_characters_that_postgresql_rejects(image_set, text):
    expected = text.replace("\0", "\ufffd").replace("\ud800", "\ufffd")
    Image.objects.all().delete()
    insert_rows(Image, ["path", "duplicate_group"], [sanitize_text([text, None])], image_set=image_set)
    assert Image.objects.values_list("path", "duplicate_group").get() == (expected, None)


def test_request_with_nul_character_is_rejected_without_server_error(image_set, owner_client):
    make_study(image_set)
    assert RaterClient("one").start_session(consent_version="\0").status_code == 400
    for url in ("/admin/images/image/?path=%00", "/api/images/?path=%00", "/admin/projects/project/%00/change/"):
        assert owner_client.get(url).status_code < 500


def test_read_table_with_nul_in_workbook_raises_input_error():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["image", "a\0.png"])
    with pytest.raises(InputError, match="NUL"):
        read_table(make_named_file(file.getvalue(), "table.xlsx"), {"image": []})


def test_get_included_ratings_after_row_update_keeps_order(image_set):
    study = make_study(image_set)
    for rater_id in ("one", "two"):
        RaterClient(rater_id).complete_session()
    original_ratings = get_included_ratings(study)
    Trial.objects.filter(position=0).update(position=99)
    assert get_included_ratings(study).equals(original_ratings)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("is_uploaded", [False, True])
def test_request_scoring_called_concurrently_creates_one_job(project, image_set, is_uploaded):
    barrier = threading.Barrier(6)

    def send_request(_):
        connection.ensure_connection()
        barrier.wait()
        try:
            if is_uploaded:
                checkpoint = register_checkpoint_file(project, io.BytesIO(b"weights"), "a.pt")
            else:
                checkpoint = register_named_model(project, "untrained-64")
            return request_scoring(image_set, checkpoint).pk
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(send_request, range(6)))) == 1
    assert (project.checkpoints.count(), Job.objects.count()) == (1, 1)


@pytest.mark.servers
def test_every_url_with_populated_project_responds_on_postgresql(populated_project, admin_client):
    """Runs each view's queries once. test_url_permissions.py tries every role and method, on SQLite."""
    Order.create_note(Study.objects.get(), "A note", None)
    set_recruitment_access(User.objects.get(username="admin"))
    for url, min_level in iterate_urls():
        response = admin_client.get(url)
        # A streamed export queries the database only when it is read.
        response.getvalue()
        assert response.status_code < 500, url
        assert min_level not in Role or response.status_code not in (401, 403, 404), url
