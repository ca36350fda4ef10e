"""Storage and revocation of API tokens."""

import importlib
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.auth.hashers import MD5PasswordHasher
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from rest_framework.authtoken.models import Token

from tests.support.helpers import run_command
from workflow.services.api_tokens import create_api_token

OLD_PASSWORD = "the old password"
NEW_PASSWORD = "the new password"


@pytest.fixture
def user(db):
    return User.objects.create_user("researcher", password=OLD_PASSWORD, is_staff=True)


def is_accepted(key):
    return Client().get("/api/projects/", headers={"Authorization": f"Token {key}"}).status_code == 200


def test_create_api_token_stores_value_that_does_not_authenticate(user):
    key = create_api_token(user)
    assert is_accepted(key)
    assert not is_accepted(Token.objects.get().key)


@pytest.mark.django_db(transaction=True)
def test_token_migrations_keep_plaintext_token_valid_and_erase_it_from_database_files(user):
    key = Token.objects.create(user=user).key
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)")
    for name in ("0008_hash_api_tokens", "0009_purge_plaintext_tokens"):
        operation = importlib.import_module(f"faceaudit.projects.migrations.{name}").Migration.operations[0]
        operation.code(apps, connection.schema_editor())
    if connection.vendor == "sqlite":
        path = Path(connection.settings_dict["NAME"])
        assert [file.name for file in path.parent.glob(f"{path.name}*") if key.encode() in file.read_bytes()] == []
    assert is_accepted(key)


@pytest.mark.parametrize("method", ["own_page", "administrator_page", "api", "command"])
def test_password_change_revokes_only_that_users_token(user, admin_user, admin_client, client, monkeypatch, method):
    key, administrator_key = create_api_token(user), create_api_token(admin_user)
    match method:
        case "own_page":
            client.force_login(user)
            data = {"old_password": OLD_PASSWORD, "new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}
            client.post("/admin/password_change/", data)
        case "administrator_page":
            data = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}
            admin_client.post(f"/admin/auth/user/{user.pk}/password/", data)
        case "api":
            admin_client.patch(f"/api/users/{user.pk}/", {"password": NEW_PASSWORD}, "application/json")
        case "command":
            monkeypatch.setattr("getpass.getpass", lambda prompt: NEW_PASSWORD)
            run_command("changepassword", user.username)
    assert (is_accepted(key), is_accepted(administrator_key)) == (False, True)


def test_profile_edit_and_password_rehash_keep_token(user, admin_client, client):
    weak_hash = MD5PasswordHasher().encode(OLD_PASSWORD, "salt")
    User.objects.filter(pk=user.pk).update(password=weak_hash)
    key = create_api_token(user)
    client.post("/admin/login/", {"username": user.username, "password": OLD_PASSWORD})
    admin_client.patch(f"/api/users/{user.pk}/", {"email": "new@example.org"}, "application/json")
    user.refresh_from_db()
    assert (user.password != weak_hash, user.email) == (True, "new@example.org")
    assert is_accepted(key)
