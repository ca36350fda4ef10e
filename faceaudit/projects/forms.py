"""Forms for projects, teams and user accounts."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.forms import UserChangeForm
from django.utils.text import slugify

from faceaudit.exceptions import InputError
from faceaudit.lib.form_versions import VersionCheckMixin
from faceaudit.projects.models import MAX_NAME_LENGTH, Project, Role
from faceaudit.projects.permissions import has_recruitment_access
from faceaudit.projects.services import validate_other_administrator_exists, validate_slug_permission


class ProjectForm(forms.ModelForm):
    slug = forms.SlugField(
        label="Short name",
        max_length=MAX_NAME_LENGTH,
        allow_unicode=True,
        required=False,
        help_text="Identifies the project in the API and on the command line. If empty, it is derived from the name.",
    )

    class Meta:
        model = Project
        fields = ["name", "slug"]

    def clean_slug(self) -> str:
        slug = self.cleaned_data["slug"] or slugify(self.cleaned_data.get("name", ""), allow_unicode=True)
        if not slug:
            raise forms.ValidationError("The short name must contain a letter or digit.")
        return slug


class ProjectCreateForm(ProjectForm):
    """Set `user` on a subclass, since the admin passes no request to a form."""

    user: Any

    def clean_slug(self) -> str:
        slug = super().clean_slug()
        try:
            validate_slug_permission(slug, self.user)
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
        return slug


class TeamForm(forms.Form):
    """One of the three actions of the team page.

    With `member` (a username), it sets that member's `role`, or removes the member if `role` is empty. With `revoke`
    (an invitation's ID), it revokes that invitation. Otherwise it creates an invitation with `role` and `note`.
    """

    note = forms.CharField(label="Invitee's name", max_length=100, required=False)
    role = forms.TypedChoiceField(
        choices=Role.choices, coerce=lambda value: Role(int(value)), empty_value=None, required=False
    )
    member = forms.CharField(required=False)
    revoke = forms.IntegerField(required=False)


class ResearcherForm(VersionCheckMixin, UserChangeForm):
    # The password is changed on a separate page.
    password: Any = None
    recruitment_access = forms.BooleanField(
        label=f"May use the {settings.RECRUITMENT_GROUP} account",
        required=False,
        help_text="To publish studies and pay raters, in projects that they may edit. Administrators always may.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # An administrator's permission is implicit. Ticked, it would be granted explicitly by their demotion.
        self.initial["recruitment_access"] = has_recruitment_access(self.instance) and not self.instance.is_superuser
        self.fields["is_superuser"].label = "Administrator"
        self.fields["is_superuser"].help_text = "Owns every project, manages accounts and may import server paths."
        self.fields["is_active"].help_text = "Untick it to block sign-in and keep the user's name in the audit logs."

    def clean(self) -> dict[str, Any]:
        super().clean()
        if not (self.cleaned_data.get("is_superuser") and self.cleaned_data.get("is_active")):
            try:
                validate_other_administrator_exists(self.instance)
            except InputError as error:
                raise forms.ValidationError(str(error)) from None
        return self.cleaned_data
