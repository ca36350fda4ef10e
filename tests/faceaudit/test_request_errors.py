"""Pages, the rater's endpoints and commands, given values that the database cannot store."""

import re

import pytest
from django.contrib import admin
from django.core.management import CommandError
from django.urls import get_resolver, reverse

from annotation.models import Participant
from tests.support.helpers import iterate_routes, run_command
from tests.support.raters import RaterClient, make_study

OVERFLOWING_ID = 2**63


def test_every_route_with_id_beyond_64_bits_responds_with_4xx(admin_client, image_set):
    make_study(image_set)
    routes = [route for _, route in iterate_routes(get_resolver().url_patterns) if re.search(r"<(pk|\w+_id)>", route)]
    assert len(routes) > 100
    for route in routes:
        url = re.sub(r"<\w+>", str(OVERFLOWING_ID), route.replace("<slug>", "faces"))
        # Django's user admin redirects to the index with a message.
        assert admin_client.get(url).status_code in (302, 403, 404, 405), url
    rater = RaterClient("one")
    rater.start_session()
    assert rater.put_answer({"id": OVERFLOWING_ID}, skip="no_face").status_code == 404


def test_admin_list_with_id_beyond_64_bits_matches_no_row(admin_client, image_set):
    make_study(image_set)
    RaterClient("one").start_session()
    for model, model_admin in admin.site._registry.items():
        url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        for field_path, _ in [item for item in model_admin.list_filter if isinstance(item, tuple)]:
            response = admin_client.get(url, {f"{field_path}__id__exact": OVERFLOWING_ID})
            assert response.context["cl"].result_count == 0, url
        assert admin_client.get(url, {"pk__in": OVERFLOWING_ID}).status_code < 500, url


def test_upload_page_with_id_beyond_int_digit_limit_responds_with_404(admin_client, project):
    url = reverse("upload_images", args=[project.pk])
    assert admin_client.get(url, {"set": "9" * 5000}).status_code == 404
    assert admin_client.post(url, {"upload": "9" * 5000}).status_code == 404


def test_start_session_with_lone_surrogate_is_rejected(image_set):
    make_study(image_set)
    response = RaterClient("one").start_session(consent_version="\ud800")
    assert (response.status_code, "lone surrogate" in response.json()["message"]) == (400, True)
    assert not Participant.objects.filter(consented__isnull=False)


def test_page_with_charset_that_decodes_to_lone_surrogate_is_rejected(admin_client):
    # "+2AA-" is U+D800 in UTF-7.
    response = admin_client.get("/admin/images/image/?q=%2B2AA-", CONTENT_TYPE="text/plain; charset=utf-7")
    assert (response.status_code, "charset utf-7" in response.json()["message"]) == (400, True)


def test_command_with_undecodable_argument_names_it(image_set, tmp_path):
    # Python decodes the byte 0xE9 in `sys.argv` to U+DCE9.
    with pytest.raises(CommandError, match=r"caf\\udce9.*not valid Unicode"):
        run_command("import_images", tmp_path / "faces", "--project", "caf\udce9")
