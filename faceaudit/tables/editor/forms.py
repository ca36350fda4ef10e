"""The base form of the pages that import a file."""

from typing import Any

from django import forms


class MultipleFileInput(forms.FileInput):
    allow_multiple_selected = True


class MultipleFileField(forms.FileField):
    """It cleans to a list of files, which is empty if none was chosen."""

    widget = MultipleFileInput

    def clean(self, data: Any, initial: Any = None) -> Any:
        clean_file = super().clean
        return [clean_file(file, initial) for file in data or []]


class FileImportForm(forms.Form):
    # Not required, since the request that confirms a preview refers to the staged uploads instead.
    file = MultipleFileField(
        label="File",
        required=False,
        help_text="CSV, TSV, Excel, Parquet, SPSS or Stata. Several files with one layout are read together: "
        "choose up to 100, or a ZIP archive of them.",
    )
