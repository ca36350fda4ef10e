"""The project that a command's `--project` selects."""

import importlib
from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.utils import timezone

from faceaudit.exceptions import InputError
from faceaudit.projects.models import Project, Role
from tests.support.helpers import run_command, write_seeded_images

ADD_URL = "/admin/projects/project/add/"


def rename_project(client, project, **changes):
    url = f"/admin/project/{project.pk}/rename/"
    form = client.get(url).context["form"]
    return client.post(url, {field.html_name: field.value() for field in form} | changes)


def test_reserved_slug_is_refused_for_researcher_but_not_administrator(owner_client, admin_client, project):
    assert "is reserved" in owner_client.post(ADD_URL, {"name": "Default"}).text
    assert "is reserved" in owner_client.post("/api/projects/", {"name": "Demo", "slug": "demo"}).text
    assert "is reserved" in rename_project(owner_client, project, slug="default").text
    assert admin_client.post(ADD_URL, {"name": "Default"}).status_code == 302


def test_command_with_slug_chosen_by_researcher_requires_project_id(owner_client, tmp_path):
    owner_client.post(ADD_URL, {"name": "Pilot"})
    pilot = Project.objects.get(slug="pilot")
    directory = write_seeded_images(tmp_path / "faces", ["0.png"])
    with pytest.raises(CommandError, match=f"member would have access .* --project id:{pilot.pk}"):
        run_command("import_images", directory, "--project", "Pilot")
    assert not pilot.image_sets.exists()
    run_command("import_images", directory, "--project", f"id:{pilot.pk}")
    assert pilot.image_sets.count() == 1
    with pytest.raises(CommandError, match="no project with the ID 99"):
        run_command("import_images", directory, "--project", "id:99")


def test_renamed_project_is_selected_by_name_unless_researcher_changed_slug(owner_client, admin_client, project):
    rename_project(owner_client, project, name="New title")
    assert Project.get_or_create_by_name("test") == project
    rename_project(owner_client, project, slug="pilot")
    rename_project(admin_client, project, name="Newer title")
    with pytest.raises(InputError, match="A researcher chose"):
        Project.get_or_create_by_name("pilot")
    rename_project(admin_client, project, slug="main")
    assert Project.get_or_create_by_name("main") == project


def test_trust_slugs_migration_skips_project_that_researcher_may_have_created(db):
    early_user = User.objects.create_user("early", date_joined=timezone.now() - timedelta(days=1))
    late_user = User.objects.create_user("late", date_joined=timezone.now() + timedelta(days=1))
    for slug, user in {"created": early_user, "invited": early_user, "joined-later": late_user}.items():
        Project.objects.create(name=slug, slug=slug).memberships.create(user=user, role=Role.OWNER)
    Project.objects.get(slug="invited").events.create(who="early", what="Joined on the invitation of Someone, as owner")
    importlib.import_module("faceaudit.projects.migrations.0007_project_trusted_slug").trust_slugs(apps, None)
    assert list(Project.objects.order_by("pk").values_list("trusted_slug", flat=True)) == [
        "",
        "invited",
        "joined-later",
    ]
