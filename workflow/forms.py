"""Forms for the pages that span several apps."""

from typing import Any

from django import forms


class ProjectDeleteForm(forms.Form):
    slug = forms.CharField(label="The project's short name")


class DeletionForm(forms.Form):
    """Has a `confirmation` field only if `required_confirmation` is not empty."""

    def __init__(self, required_confirmation: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if required_confirmation:
            self.fields["confirmation"] = forms.CharField(label=f"Type “{required_confirmation}” to confirm")


class ImageReplacementForm(DeletionForm):
    file = forms.FileField(label="The new image")
