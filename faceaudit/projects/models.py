"""Projects, their members and invitations, and the audit log."""

import re
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.text import slugify

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_truncated_list

MAX_NAME_LENGTH = 100
# The projects that commands use without `--project`. Only a command or an administrator may assign these slugs.
RESERVED_SLUGS = ("default", "demo")
PROJECT_ID_PATTERN = re.compile(r"id:([0-9]{1,18})")


class Role(models.IntegerChoices):
    """A member's role in a project. Each role has all the permissions of the lower ones."""

    VIEWER = 1
    EDITOR = 2
    OWNER = 3


class ProjectOwned(models.Model):
    """A row that belongs to a project, and that only the project's members may access."""

    # The ORM lookup from this model to its project, such as "image_set__project". Empty for `Project` itself.
    project_lookup: ClassVar[str] = "project"

    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    @classmethod
    def filter_visible_to(cls, user: Any, role: Role = Role.VIEWER) -> models.QuerySet[Self]:
        """Return the rows of the projects in which `user` has at least `role`."""
        projects = Project.objects.filter(deleted=None)
        if not user.is_superuser:
            projects = projects.filter(memberships__user=user.pk, memberships__role__gte=role)
        project_ids = projects.values("pk")
        return cls._default_manager.filter(**{f"{cls.project_lookup or 'pk'}__in": project_ids})

    def get_project(self) -> Project:
        row: Any = self
        if self.project_lookup:
            for field_name in self.project_lookup.split("__"):
                row = getattr(row, field_name)
        return row


class Project(ProjectOwned):
    project_lookup = ""

    name = models.CharField(max_length=MAX_NAME_LENGTH)
    slug = models.SlugField(
        "short name", max_length=MAX_NAME_LENGTH, unique=True, allow_unicode=True, help_text="What --project calls it."
    )
    # When deletion was requested. The project is hidden from then on, and a cleanup job deletes its rows and files.
    deleted = models.DateTimeField(null=True, blank=True, editable=False)
    # The slug as a command or an administrator last assigned it. It differs from `slug` if a researcher chose that.
    trusted_slug = models.CharField(max_length=MAX_NAME_LENGTH, blank=True, editable=False)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("project", args=[self.pk])

    @classmethod
    def get_or_create_by_name(cls, name: str, *, require_trusted_slug: bool = True) -> Project:
        """Return the project whose slug is that of `name`, creating it if necessary. "id:7" selects by primary key.

        Any researcher can take a slug that a command uses later, and would then own the command's data. With
        `require_trusted_slug`, a slug that a researcher chose therefore raises `InputError`.
        """
        if id_match := PROJECT_ID_PATTERN.fullmatch(name):
            project = cls.objects.filter(pk=id_match[1], deleted=None).first()
            if project is None:
                raise InputError(f"There is no project with the ID {id_match[1]}.")
            return project
        slug = slugify(name, allow_unicode=True)
        if not slug or len(name) > MAX_NAME_LENGTH:
            raise InputError(
                f"A project name needs a letter or digit and at most {MAX_NAME_LENGTH} characters: {name!r}."
            )
        project, _ = cls.objects.get_or_create(slug=slug, defaults={"name": name, "trusted_slug": slug})
        if require_trusted_slug and project.slug != project.trusted_slug:
            usernames = project.memberships.filter(user__is_superuser=False).values_list("user__username", flat=True)
            if usernames:
                raise InputError(
                    f"A researcher chose the project name “{slug}”, and {format_truncated_list(sorted(usernames))} "
                    f"would have access to this command's data. To use that project, pass --project id:{project.pk}. "
                    "Otherwise choose another --project."
                )
        return project

    def get_role(self, user: Any) -> int:
        """Return the `Role` value of `user`: `Role.OWNER` for an administrator, and 0 for a non-member."""
        if user.is_superuser:
            return Role.OWNER
        return self.memberships.filter(user=user.pk).values_list("role", flat=True).first() or 0


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role_each")]

    def __str__(self) -> str:
        return f"{self.user}, {self.get_role_display().lower()}"


class Invitation(ProjectOwned):
    """A single-use link to join a project. Only the SHA-256 digest of the link's key is stored."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.PositiveSmallIntegerField(choices=Role)
    note = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    inviter = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"{self.note or 'Someone'}, as {self.get_role_display().lower()}"


class AuditLogEntry(ProjectOwned):
    """An export or a read of raters' IDs, or a change to the project, its team or a study."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="events")
    # A name and not a foreign key, so that the entry survives the deletion of the account.
    who = models.TextField()
    what = models.TextField()

    def __str__(self) -> str:
        return f"{self.who}: {self.what}"


def get_project_directory(project_id: int) -> str:
    """Return the storage directory that contains all of the project's files."""
    return f"projects/{project_id}"
