"""Duplicate form submissions: a double click, a reload, and a retry after a lost response."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from datetime import timedelta
from uuid import uuid4

import pytest
from django.contrib.auth.models import User
from django.core.handlers.base import BaseHandler
from django.db import DatabaseError, connection, transaction
from django.db.models import F
from django.http import HttpResponse
from django.urls import get_resolver, resolve, reverse

from analysis.services.table_import import read_image_table
from annotation.models import Decision, Participant, Study
from faceaudit.idempotency import middleware
from faceaudit.idempotency.middleware import DUPLICATE_MESSAGE
from faceaudit.idempotency.models import StoredResponse
from faceaudit.idempotency.submissions import FormSubmission
from faceaudit.images.models import ImageImport
from faceaudit.projects import views as project_views
from faceaudit.projects.models import Invitation, Role
from faceaudit.projects.services import create_invitation
from tests.support.helpers import encode_image, iterate_routes, make_named_file, make_seeded_image
from tests.support.html_forms import create_browser_client, find_form_request, parse_form_requests
from tests.support.image_tables import import_table
from tests.support.prolific import dump_database
from tests.support.raters import RaterClient, make_study

# Routes that have no researcher's form: the rater's endpoints, the API, the webhook and the health check.
EXEMPT_ROUTE_PATTERN = re.compile(r"/(s/.*|api/.*|prolific/.*|health/|)")
PASSWORD = "correct horse battery"
# The input that makes a form valid, by URL name. Other forms are submitted with their initial values.
VALID_INPUT_BY_URL_NAME = {
    "projects_project_add": {"name": "Second"},
    "auth_user_add": {"username": "new", "password1": PASSWORD, "password2": PASSWORD},
    "password_change": {"old_password": "old", "new_password1": PASSWORD, "new_password2": PASSWORD},
    "delete_project": {"slug": "test"},
    "new_study": {"name": "Second", "slug": "second", "consent": "Agreed?"},
    "rater": {"action": "excluded", "reason": "Too fast."},
}


@pytest.fixture
def user(project):
    user = User.objects.create_superuser("ada", password="old")
    project.memberships.create(user=user, role=Role.OWNER)
    return user


@pytest.fixture
def browser_client(user):
    return create_browser_client(user)


@pytest.fixture
def invitation_request(browser_client, project):
    page = browser_client.get(reverse("project_settings", args=[project.pk]))
    return find_form_request(page, "Create an invitation")


def list_researcher_urls():
    """Return the URL of every route that is not exempt, with 1 for each ID."""
    routes = [route for _, route in iterate_routes(get_resolver().url_patterns)]
    return [
        re.sub(r"<\w+>", "1", route.replace("<app_label>", "projects"))
        for route in routes
        if not EXEMPT_ROUTE_PATTERN.fullmatch(route)
    ]


def get_masked_token(client):
    return str(client.get(reverse("api_token")).context["csrf_token"])


def copy_client(client):
    """Return a client with the cookies that `client` has now, like a browser that discards the next response."""
    copy = create_browser_client()
    copy.cookies = deepcopy(client.cookies)
    return copy


def summarize_response(response):
    return response.status_code, response.get("Location"), response.content


def age_stored_responses(age):
    StoredResponse.objects.update(created=F("created") - age, ciphertext_expires=F("ciphertext_expires") - age)


def send_on_own_connection(form_request, client):
    try:
        return form_request.send_with(client)
    finally:
        connection.close()


def test_every_researcher_route_with_duplicate_post_calls_view_once(browser_client, monkeypatch):
    data = {"csrfmiddlewaretoken": get_masked_token(browser_client)}
    monkeypatch.setattr(BaseHandler, "make_view_atomic", lambda *_: lambda *_, **__: HttpResponse(uuid4().hex))
    bodies_by_url = {url: {browser_client.post(url, data).text for _ in range(2)} for url in list_researcher_urls()}
    assert [url for url, bodies in bodies_by_url.items() if len(bodies) > 1] == []
    assert len(set.union(*bodies_by_url.values())) == len(bodies_by_url) > 50


def test_every_button_when_clicked_twice_repeats_response_and_changes_nothing(browser_client, image_set):
    make_study(image_set)
    RaterClient("p1").complete_session()
    # A project with an open study or an unpaid rater cannot be deleted.
    Study.objects.update(state="closed")
    Participant.objects.update(payment="approved")
    scores_csv = "image,score\n" + "".join(f"{index}.png,{index}\n" for index in range(6))
    import_table(image_set, read_image_table(make_named_file(scores_csv), {}, {}))
    User.objects.create_user("other")
    requests = {}
    for url in [*list_researcher_urls(), reverse("admin:auth_user_delete", args=[2])]:
        page = browser_client.get(url)
        # Signing in after a POST from an expired session ends with a GET of its URL. Signing out needs no session.
        assert page.status_code != 405 or url == reverse("admin:logout"), url
        if page.status_code == 200 and not page.streaming and page["Content-Type"].startswith("text/html"):
            requests |= {(request.url, request.button_label): request for request in parse_form_requests(page)}

    accepted_url_names = set()
    for case, request in requests.items():
        url_name = resolve(request.url.partition("?")[0]).url_name
        request = request.fill_fields(**VALID_INPUT_BY_URL_NAME.get(url_name, {}))
        with transaction.atomic():
            first_response = request.send_with(copy_client(browser_client))
            if StoredResponse.objects.exists():
                accepted_url_names.add(url_name)
                rows = dump_database()
                second_response = request.send_with(copy_client(browser_client))
                assert summarize_response(second_response) == summarize_response(first_response), case
                assert dump_database() == rows, case
            transaction.set_rollback(True)
    expected_url_names = "api_token project_settings new_report simulate_study withdraw_rater auth_user_delete logout"
    assert accepted_url_names >= {*VALID_INPUT_BY_URL_NAME, *expected_url_names.split()}


@pytest.mark.parametrize("receives_first_response", [False, True])
def test_join_when_submitted_twice_signs_in_one_new_user(project, user, receives_first_response):
    client = create_browser_client()
    page = client.get(create_invitation(project, Role.VIEWER, "", user))
    request = find_form_request(page, "Join").fill_fields(username="new", password1=PASSWORD, password2=PASSWORD)
    request.send_with(client if receives_first_response else copy_client(client))
    response = request.send_with(client, follow=True)
    assert response.redirect_chain == [(project.get_absolute_url(), 302)]
    assert response.wsgi_request.user == User.objects.exclude(pk=user.pk).get()


def test_password_change_when_first_response_is_lost_keeps_user_signed_in(browser_client):
    page = browser_client.get(reverse("admin:password_change"))
    request = find_form_request(page, "Change my password").fill_fields(**VALID_INPUT_BY_URL_NAME["password_change"])
    request.send_with(copy_client(browser_client))
    assert request.send_with(browser_client, follow=True).redirect_chain == [
        (reverse("admin:password_change_done"), 302)
    ]


@pytest.mark.django_db(transaction=True)
def test_concurrent_duplicate_waits_for_first_response(browser_client, invitation_request, monkeypatch):
    view_entered, view_may_continue = threading.Event(), threading.Event()

    def create_invitation_after_event(*arguments, **options):
        view_entered.set()
        assert view_may_continue.wait(10)
        return create_invitation(*arguments, **options)

    monkeypatch.setattr(project_views, "create_invitation", create_invitation_after_event)
    with ThreadPoolExecutor(2) as executor:
        first = executor.submit(send_on_own_connection, invitation_request, copy_client(browser_client))
        assert view_entered.wait(10)
        second = executor.submit(send_on_own_connection, invitation_request, copy_client(browser_client))
        with pytest.raises(TimeoutError):
            second.result(0.2)
        with monkeypatch.context() as patch:
            patch.setattr(middleware, "LOCK_TIMEOUT_SECONDS", 0)
            timed_out_response = invitation_request.send_with(browser_client)
        view_may_continue.set()
    assert timed_out_response.status_code == 409
    assert "still in progress" in timed_out_response.text
    assert first.result().text == second.result().text == invitation_request.send_with(browser_client).text
    assert Invitation.objects.count() == 1


def test_same_input_from_freshly_loaded_page_is_processed_again(browser_client, invitation_request):
    find_form_request(invitation_request.send_with(browser_client), "Create an invitation").send_with(browser_client)
    assert Invitation.objects.count() == 2


def test_alternating_actions_from_one_page_are_all_processed(browser_client, image_set):
    url = reverse("decide_on_image", args=[make_study(image_set).pk, image_set.images.first().pk])
    data = {"csrfmiddlewaretoken": get_masked_token(browser_client), "reason": "Blurred."}
    for action in ("remove", "restore", "remove"):
        browser_client.post(url, data | {"action": action})
    assert list(Decision.objects.order_by("pk").values_list("action", flat=True)) == ["removed", "restored", "removed"]


def test_upload_is_duplicate_only_with_same_file_content(browser_client, project):
    data = {"csrfmiddlewaretoken": get_masked_token(browser_client), "paths": "a.bmp"}

    def upload_image(seed):
        file = make_named_file(encode_image(make_seeded_image(seed), "BMP"), "a.bmp")
        return browser_client.post(reverse("upload_images", args=[project.pk]), data | {"files": file}).json()

    first_result = upload_image(0)
    age_stored_responses(timedelta(days=1))
    assert upload_image(0) == first_result != upload_image(1)
    assert ImageImport.objects.count() == 2


def test_stored_response_reveals_no_secret(browser_client, invitation_request):
    key = re.search(r"/join/([\w-]+)/", invitation_request.send_with(browser_client).text)[1]
    rows = dump_database()
    assert StoredResponse.objects.exists()
    assert key.lower() not in rows
    assert invitation_request.data["csrfmiddlewaretoken"].lower() not in rows


def test_duplicate_after_sign_out_gets_no_secret(browser_client, invitation_request):
    find_form_request(invitation_request.send_with(browser_client), "Sign out").send_with(browser_client)
    response = invitation_request.send_with(browser_client, follow=True)
    assert response.wsgi_request.path == reverse("admin:login")


def test_reload_after_page_expires_shows_message_and_changes_nothing(browser_client, invitation_request):
    invitation_request.send_with(browser_client)
    age_stored_responses(timedelta(hours=1))
    response = invitation_request.send_with(browser_client, follow=True)
    assert DUPLICATE_MESSAGE in response.text
    assert "/join/" not in response.text
    assert Invitation.objects.count() == 1


def test_duplicate_redirect_shows_message_only_after_double_click_interval(browser_client, project):
    request = find_form_request(browser_client.get(reverse("rename_project", args=[project.pk])), "Save")
    request.send_with(browser_client)
    assert DUPLICATE_MESSAGE not in request.send_with(browser_client, follow=True).text
    age_stored_responses(timedelta(minutes=1))
    assert DUPLICATE_MESSAGE in request.send_with(browser_client, follow=True).text


def test_store_response_deletes_expired_pages_and_rows(browser_client, invitation_request):
    for age in (timedelta(days=15), timedelta(hours=1), timedelta()):
        invitation_request.fill_fields(csrfmiddlewaretoken=get_masked_token(browser_client)).send_with(browser_client)
        age_stored_responses(age)
    assert [bool(row.ciphertext) for row in StoredResponse.objects.order_by("created")] == [False, True]


def test_rejected_submission_when_reloaded_is_processed_again(browser_client, project):
    other_project = project.get_or_create_by_name("taken")
    page = browser_client.get(reverse("rename_project", args=[project.pk]))
    request = find_form_request(page, "Save").fill_fields(slug="taken")
    assert "already exists" in request.send_with(browser_client).text
    other_project.delete()
    assert request.send_with(browser_client).status_code == 302


def test_submission_when_response_cannot_be_stored_succeeds(browser_client, invitation_request, monkeypatch):
    def raise_database_error(*arguments):
        raise DatabaseError("database or disk is full")

    monkeypatch.setattr(FormSubmission, "store_response", raise_database_error)
    assert "/join/" in invitation_request.send_with(browser_client).text


def test_sign_in_after_post_from_expired_session_returns_to_page(browser_client, image_set):
    study = make_study(image_set)
    request = find_form_request(browser_client.get(study.get_absolute_url()), "Pause")
    browser_client.session.flush()
    login_page = request.send_with(browser_client, follow=True)
    assert not StoredResponse.objects.exists()
    login_request = find_form_request(login_page, "Sign in").fill_fields(username="ada", password="old")
    response = login_request.send_with(browser_client, follow=True)
    assert response.wsgi_request.path == study.get_absolute_url()
    assert "Nothing was changed" in response.text
    assert Study.objects.get().state == "open"


def test_rater_requests_take_no_lock_and_store_no_response(image_set, monkeypatch):
    monkeypatch.setattr(middleware, "hold_named_lock", lambda *arguments: pytest.fail("a lock was requested"))
    make_study(image_set)
    RaterClient("p1").complete_session()
    assert not StoredResponse.objects.exists()
