"""Demoting, deactivating and deleting accounts."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from faceaudit.exceptions import InputError
from faceaudit.projects.models import Role
from faceaudit.projects.permissions import has_recruitment_access
from faceaudit.projects.services import create_invitation, delete_account, set_recruitment_access


@pytest.fixture
def second_administrator(db):
    return User.objects.create_superuser("second")


def submit_user_form(client, user, **changes):
    """Submit the user's form with its initial values, except for `changes`."""
    url = f"/admin/auth/user/{user.pk}/change/"
    form = client.get(url).context["adminform"].form
    values = {field.html_name: field.value() for field in form} | changes
    return client.post(url, {name: value for name, value in values.items() if value}, follow=True)


def patch_user(client, user, **changes):
    return client.patch(f"/api/users/{user.pk}/", changes, "application/json")


@pytest.mark.parametrize("update_user", [submit_user_form, patch_user])
def test_demotion_revokes_invitations_and_prolific_access(admin_client, second_administrator, project, update_user):
    set_recruitment_access(second_administrator)
    url = create_invitation(project, Role.OWNER, "Guest", second_administrator)
    update_user(admin_client, second_administrator, is_superuser=False)
    assert not has_recruitment_access(User.objects.get(username="second"))
    assert str(project.events.latest("pk")) == "admin: Revoked the invitation for Guest, as owner"
    update_user(admin_client, second_administrator, is_superuser=True)
    assert Client().get(url).status_code == 404


def test_invitation_of_former_administrator_is_valid_only_in_owned_project(second_administrator, project):
    url = create_invitation(project, Role.OWNER, "Guest", second_administrator)
    User.objects.update(is_superuser=False)
    assert Client().get(url).status_code == 404
    project.memberships.create(user=second_administrator, role=Role.OWNER)
    assert Client().get(url).status_code == 200


@pytest.mark.parametrize("update_user", [submit_user_form, patch_user])
@pytest.mark.parametrize("field_name", ["is_superuser", "is_active"])
def test_last_active_administrator_cannot_be_demoted_or_deactivated(admin_client, admin_user, update_user, field_name):
    User.objects.create_superuser("inactive", is_active=False)
    assert "only active administrator" in update_user(admin_client, admin_user, **{field_name: False}).text
    admin_user.refresh_from_db()
    assert getattr(admin_user, field_name)


def test_self_demotion_with_other_administrator_ends_on_project_list(admin_client, admin_user, second_administrator):
    response = submit_user_form(admin_client, admin_user, is_superuser=False)
    assert (response.status_code, response.request["PATH_INFO"]) == (200, "/admin/projects/project/")


def test_delete_account_logs_lost_membership_and_keeps_last_administrator(admin_user, second_administrator, project):
    project.memberships.create(user=second_administrator, role=Role.OWNER)
    delete_account(second_administrator, admin_user)
    assert str(project.events.get()) == "admin: Removed second from the team by deleting their account"
    with pytest.raises(InputError, match="only active administrator"):
        delete_account(admin_user, second_administrator)
