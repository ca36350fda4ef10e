"""Forms that add a table to an image set. Field names are the parameters of the `prepare_*` services."""

from django import forms

from analysis.services.path_fields import MAX_PATTERN_LENGTH
from faceaudit.tables.editor.forms import FileImportForm
from faceaudit.tables.models import LabelSource

LABEL_SOURCE_CHOICES = [("", "Not given"), *LabelSource.choices]
FILE_PATTERN_HELP = (
    "The same as --file-pattern: fields in the file's name without its extension, as in {person}_* or "
    "{race}_{gender}_*, where * matches anything."
)
DIRECTORY_PATTERN_HELP = (
    "The same as --folders: a field for each directory level, ending with the one that holds the file, as in "
    "race/gender. Write * for a level to ignore, and {race}_{gender} for a level with two fields."
)


class TableUploadForm(FileImportForm):
    file_pattern = forms.CharField(
        label="File-name pattern",
        max_length=MAX_PATTERN_LENGTH,
        required=False,
        help_text=f"{FILE_PATTERN_HELP} With {{person}}, the table may have one row per person.",
    )
    folder_pattern = forms.CharField(
        label="Directory pattern",
        max_length=MAX_PATTERN_LENGTH,
        required=False,
        help_text="The same as --folders, as in race/gender.",
    )
    label_source = forms.ChoiceField(
        label="Label source",
        choices=LABEL_SOURCE_CHOICES,
        required=False,
        help_text="The same as --label-source: who assigned the groups. If not given, it is unspecified, or perceived "
        "if a header says so.",
    )
    score_name = forms.CharField(
        label="Score name", required=False, help_text="For a table with scores, such as “match confidence”."
    )
    higher_means = forms.CharField(label="A higher score means", required=False, help_text="Such as “more confident”.")
    field_order = ["file", "file_pattern", "folder_pattern"]


class PathFieldsForm(forms.Form):
    label_source = forms.ChoiceField(
        label="Label source",
        choices=LABEL_SOURCE_CHOICES,
        required=False,
        help_text="The same as --label-source: who assigned the groups. If not given, the set's table keeps its own.",
    )
    field_order = ["file_pattern", "folder_pattern"]


class DirectoryPatternForm(PathFieldsForm):
    folder_pattern = forms.CharField(
        label="Directory pattern", max_length=MAX_PATTERN_LENGTH, help_text=DIRECTORY_PATTERN_HELP
    )


class FilePatternForm(PathFieldsForm):
    file_pattern = forms.CharField(
        label="File-name pattern", max_length=MAX_PATTERN_LENGTH, help_text=FILE_PATTERN_HELP
    )
