import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from annotation.models import Participant
from faceaudit.images.services.imports import import_images_from_path
from faceaudit.projects.models import Invitation, Project, Role
from faceaudit.projects.permissions import has_recruitment_access
from tests.support.cleanup import run_cleanup_jobs
from tests.support.helpers import import_seeded_images, run_command, write_seeded_images
from tests.support.raters import RaterClient, make_study

ACCOUNT_FORM_DATA = {"username": "new", "password1": "a long enough one", "password2": "a long enough one"}


@pytest.fixture
def post_team_form(owner_client, project):
    return lambda **form: owner_client.post(f"/admin/project/{project.pk}/settings/", form)


def extract_invitation_url(response):
    return re.search(r"/admin/join/[\w-]+/", response.text)[0]


def test_invitation_when_accepted_creates_one_account_with_its_role(post_team_form, project):
    url = extract_invitation_url(post_team_form(role=Role.EDITOR, note="Our assistant"))
    guest_client = Client()
    assert url.split("/")[-2] not in str(list(Invitation.objects.values()))
    assert "as editor" in guest_client.get(url).text
    assert "too short" in guest_client.post(url, ACCOUNT_FORM_DATA | {"password1": "x", "password2": "x"}).text
    assert guest_client.post(url, {"username": "new"}).status_code == 200
    assert guest_client.post(url, ACCOUNT_FORM_DATA, follow=True).context["may_edit"]
    user = User.objects.get(username="new")
    assert (project.get_role(user), user.is_superuser) == (Role.EDITOR, False)
    assert Client().post(url, ACCOUNT_FORM_DATA | {"username": "second"}).status_code == 404
    assert not User.objects.filter(username="second").exists()


def test_invitation_after_expiry_revocation_or_inviter_removal_is_invalid(post_team_form, project):
    def is_valid(url):
        return Client().get(url).status_code == 200

    expired_url = extract_invitation_url(post_team_form())
    Invitation.objects.update(created=timezone.now() - timedelta(8))
    revoked_url = extract_invitation_url(post_team_form())
    post_team_form(revoke=Invitation.objects.latest("pk").pk)
    owner_url = extract_invitation_url(post_team_form(role=Role.OWNER))
    assert (is_valid(expired_url), is_valid(revoked_url), is_valid(owner_url)) == (False, False, True)
    assert "needs an owner" in post_team_form(member="member", role="").text
    project.memberships.create(user=User.objects.create_user("successor"), role=Role.OWNER)
    post_team_form(member="member", role="")
    assert (is_valid(owner_url), project.memberships.get().user.username) == (False, "successor")


def test_audit_log_records_exports_exclusions_and_removals(owner_client, project, image_set, tmp_path):
    study = make_study(image_set)
    RaterClient("p1").complete_session()
    owner_client.get(f"/admin/ratings/{study.pk}/raters/?identify")
    owner_client.post(study.participants.get().get_absolute_url(), {"action": "excluded", "reason": "A test run"})
    review_url = f"/admin/ratings/{study.pk}/review/{image_set.images.get(path='2.png').pk}/"
    owner_client.post(review_url, {"action": "remove", "reason": "A cat"})
    run_command("export", "labels", "faces", "--out", tmp_path / "labels.csv")
    log_entries = list(owner_client.get(f"/admin/project/{project.pk}/log/").context["page_obj"])[::-1]
    assert [entry.who for entry in log_entries[:3]] == ["member"] * 3
    for entry, expected_text in zip(
        log_entries, ["raters/?identify", "excluded. A test run", "2.png: removed", "labels"], strict=True
    ):
        assert expected_text in entry.what


def test_project_deletion_removes_only_its_own_stored_files(owner_client, project, image_set, tmp_path, settings):
    other_image_set = import_seeded_images(Project.get_or_create_by_name("other"), tmp_path / "other", ["0.png"])
    import_images_from_path(
        project, write_seeded_images(tmp_path / "in-place", ["a.png"] * 9), lambda progress: None, in_place=True
    )
    make_study(image_set)
    RaterClient("p1").complete_session()
    run_command(
        "score", tmp_path / "faces", "--model", "untrained-64", "--project", "test", "--out", tmp_path / "s.csv"
    )
    url = f"/admin/project/{project.pk}/delete/"
    assert "enter its short name" in owner_client.post(url, {"slug": "yes"}).text
    assert "Raters may still be active" in owner_client.post(url, {"slug": "test"}).text
    run_command("close_study", "faces")
    Participant.objects.update(payment="approved")
    assert owner_client.post(url, {"slug": "test"}).status_code == 302
    run_cleanup_jobs()
    assert list(Project.objects.all()) == [other_image_set.project]
    files = [path for path in (settings.MEDIA_ROOT / "projects").rglob("*") if path.is_file()]
    assert [path.name for path in files] == [other_image_set.images.get().sha256]
    assert (tmp_path / "in-place" / "a.png").exists()


def test_sign_in_after_ten_failures_locks_only_that_account(client, db):
    for name in ("one", "two"):
        User.objects.create_user(name, password="right", is_staff=True)

    def sign_in(name, password):
        return client.post("/admin/login/", {"username": name, "password": password}).status_code

    assert [sign_in("one", "wrong") for _ in range(10)] == [200] * 9 + [429]
    assert (sign_in("one", "right"), sign_in("two", "right")) == (429, 302)
    lockout_response = Client().post("/admin/login/", {"username": "one", "password": "right"})
    assert "<h1>Account locked</h1>" in lockout_response.text


@pytest.mark.sqlite
def test_deployment_check_with_https_public_url_passes(installation):
    assert installation.run("check", "--deploy", "--fail-level", "WARNING", check=False).returncode
    installation.environment["FACEAUDIT_PUBLIC_URL"] = "https://faces.example.org"
    assert "no issues" in installation.run("check", "--deploy", "--fail-level", "WARNING").stdout


def test_project_form_without_slug_derives_it_from_name(owner_client):
    def add_project(name, slug=""):
        return owner_client.post("/admin/projects/project/add/", {"name": name, "slug": slug}, follow=True)

    assert add_project("Zoë’s pilot").context["project"].slug == "zoës-pilot"
    assert "already exists" in add_project("Zoës Pilot").text
    assert "a letter or digit" in add_project("???").text
    assert add_project("???", "mine").context["is_owner"]


def test_user_admin_creates_edits_and_deletes_account_but_not_own(admin_client, admin_user):
    response = admin_client.post("/admin/auth/user/add/", ACCOUNT_FORM_DATA, follow=True)
    url = response.request["PATH_INFO"]
    admin_client.post(url, {"username": "new", "is_active": "on", "recruitment_access": "on"})
    password = dict.fromkeys(["password1", "password2"], "another long one")
    admin_client.post(url.replace("change", "password"), password)
    user = User.objects.get(username="new")
    assert (user.is_staff, user.is_superuser, has_recruitment_access(user)) == (True, False, True)
    assert user.check_password("another long one")
    for account in (admin_user, user):
        admin_client.post(f"/admin/auth/user/{account.pk}/delete/", {"post": "yes"})
    assert list(User.objects.all()) == [admin_user]
