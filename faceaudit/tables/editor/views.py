"""The mapping editor: the preview-then-confirm view that all table and ratings imports share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

from django import forms
from django.core import signing
from django.http import HttpRequest, HttpResponse

from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.lib.hashing import compute_fingerprint
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.projects.shortcuts import handle_form_view
from faceaudit.tables.editor.choices import MappingChoices, ValueChoice
from faceaudit.tables.editor.controls import (
    ColumnControl,
    apply_posted_controls,
    build_column_controls,
    restrict_to_file,
)
from faceaudit.tables.editor.messages import OptionDescribers, rephrase_options
from faceaudit.tables.import_preview import ImportPreview, PreparedImport
from faceaudit.tables.mapping import UnknownValuesError
from faceaudit.tables.outline import Outline, read_outline
from faceaudit.tables.read_options import RowFilter
from faceaudit.tables.reader import SubheaderCounter
from faceaudit.tables.staged_uploads import delete_staged_upload, open_staged_upload, stage_upload


@dataclass(frozen=True, kw_only=True)
class ImportPage:
    """What distinguishes one import page from another."""

    title: str
    intro: str
    # The fields besides the editor's controls. The field `file`, if it has one, holds the table.
    form_class: type[forms.Form]
    # Takes the image set, the `MappingChoices`, and the form's fields as keyword arguments. `file` is a list.
    prepare_import: Callable[..., PreparedImport]
    # The stored import whose `mapping_choices` the editor starts from. Its `sha256` identifies its file.
    last_import: Any = None
    # Takes a header and all of the file's headers, and returns {role: label} for that column's drop-down.
    list_roles: Callable[[str, Sequence[str]], Mapping[str, str]] = lambda header, headers: {}
    # The headers by which the header row is found.
    expected_headers: Sequence[str] = ()
    count_subheader_rows: SubheaderCounter | None = None
    # {key: label} of the scales whose range can be stated.
    scale_labels: Mapping[str, str] = field(default_factory=dict)
    # For the options that only this page has a control for.
    option_describers: OptionDescribers = field(default_factory=dict)


class MappingEditor:
    """One request's state, and the template's `state`. It survives a validation error, with the staged uploads."""

    def __init__(self, request: HttpRequest, image_set: ImageSet, page: ImportPage) -> None:
        self.request, self.image_set, self.page = request, image_set, page
        self.file_fields = [
            name for name, form_field in page.form_class.base_fields.items() if isinstance(form_field, forms.FileField)
        ]
        # The signed tokens of the staged uploads, by form field name.
        self.upload_tokens = {name: request.POST.getlist(f"staged_{name}") for name in self.file_fields}
        self.file_names: list[str] = []
        self.outline = Outline([], None)
        self.preview: ImportPreview | None = None
        # Of the previewed uploads and choices. The Import button posts it back as `confirmed`.
        self.fingerprint = ""
        self.choices = self._read_choices()

    def preview_or_store(self, form: forms.Form) -> str | None:
        """Store the import if the request confirms a preview of the same uploads and choices. Otherwise preview it."""
        files = self._stage_and_open_files(form)
        options = {name: value for name, value in form.cleaned_data.items() if name not in self.file_fields}
        self.choices = self.choices.without_unchosen_values()
        self.choices.form_values = {name: form[name].value() for name in options}
        if "file" in files:
            self._read_outline(files["file"])
        fingerprint = compute_fingerprint([self.upload_tokens, self.choices.to_json()])
        try:
            prepared = self.page.prepare_import(self.image_set, self.choices, **files, **options)
        except UnknownValuesError as error:
            self.choices.add_values(error.unknown_values)
            if all(value.is_chosen for value in self.choices.values):
                raise
            unknown_count = format_count(len(error.unknown_values), "unknown value")
            raise InputError(f"Found {unknown_count}. Choose below how to read each.") from None
        except InputError as error:
            raise InputError(self._rephrase_options(str(error))) from None
        if self.request.POST.get("confirmed") != fingerprint:
            self.preview, self.fingerprint = prepared.build_preview(), fingerprint
            self.choices.add_values(prepared.list_values())
            return None
        stored = prepared.store()
        if files:
            type(stored).objects.filter(pk=stored.pk).update(mapping_choices=self.choices.to_json())
        for name in self.file_fields:
            self._delete_uploads(name)
        return self.image_set.get_absolute_url()

    @property
    def signed_state(self) -> str:
        """What the next request needs to interpret the controls, which are named by index."""
        return signing.dumps([self.choices.to_json(), self.outline.headers], salt=self.request.path, compress=True)

    @property
    def columns(self) -> list[ColumnControl]:
        mapping = self.preview.table_mapping if self.preview else None
        return build_column_controls(self.outline, self.choices, mapping, self._list_roles)

    # These are lists, since a template would resolve `mapping.items` to a header called "items".
    @property
    def other_columns(self) -> list[tuple[str, str]]:
        """The columns that are not in the file: path fields, and those derived from its cells."""
        headers = set(self.outline.headers)
        mapping = self.preview.mapping if self.preview else {}
        return [(header, role) for header, role in mapping.items() if role and header not in headers]

    @property
    def notes(self) -> list[str]:
        return list(map(self._rephrase_options, self.preview.all_notes)) if self.preview else []

    @property
    def examples(self) -> list[tuple[str, str]]:
        return list(self.preview.examples.items()) if self.preview else []

    @property
    def unknown_values(self) -> list[tuple[int, ValueChoice]]:
        return [(index, value) for index, value in enumerate(self.choices.values) if value.problem]

    @property
    def known_values(self) -> list[tuple[int, ValueChoice]]:
        return [(index, value) for index, value in enumerate(self.choices.values) if not value.problem]

    @property
    def has_recoded_values(self) -> bool:
        return any(value.is_chosen for _, value in self.known_values)

    @property
    def row_filters(self) -> list[RowFilter]:
        return [*self.choices.row_filters, RowFilter("", "")]

    @property
    def scales(self) -> list[list[str]]:
        """The key, label, low end and high end of each scale."""
        ranges = self.choices.scale_ranges
        return [[key, label, *ranges.get(key, ("", ""))] for key, label in self.page.scale_labels.items()]

    @property
    def file_description(self) -> str:
        """Identifies the uploaded version of the file, and compares it with the last import's."""
        description = f"Using {format_truncated_list(self.file_names, 3)}"
        table, last_import = self.outline.table, self.page.last_import
        if table is None:
            return f"{description}."
        description += f" (SHA-256 {table.sha256[:8]})."
        if last_import:
            relation = "is the same file as" if last_import.sha256 == table.sha256 else "differs from"
            description += (
                f" It {relation} “{last_import}” (SHA-256 {last_import.sha256[:8]}), "
                f"imported on {last_import.created:%d %b %Y at %H:%M} UTC."
            )
        return description

    def _read_choices(self) -> MappingChoices:
        data = self.request.POST
        if "reset" in data:
            return MappingChoices()
        if "editor_state" not in data:
            return MappingChoices.from_json(self.page.last_import.mapping_choices if self.page.last_import else {})
        try:
            choices, headers = signing.loads(data["editor_state"], salt=self.request.path)
        except signing.BadSignature:
            return MappingChoices()
        return apply_posted_controls(MappingChoices.from_json(choices), headers, list(self.page.scale_labels), data)

    def _stage_and_open_files(self, form: forms.Form) -> dict[str, Any]:
        """Return the files by field name: a list for `file`, and one file for any other field that has one."""
        project_id = self.image_set.project_id
        files: dict[str, Any] = {}
        for name in self.file_fields:
            if uploads := form.cleaned_data[name]:
                tokens = [stage_upload(project_id, file) for file in (uploads if name == "file" else [uploads])]
                self._delete_uploads(name)
                self.upload_tokens[name] = tokens
        for name, tokens in self.upload_tokens.items():
            if opened_files := [open_staged_upload(project_id, token) for token in tokens]:
                files[name] = opened_files if name == "file" else opened_files[0]
                self.file_names += [file.name for file in opened_files]
        if self.file_fields and "file" not in files:
            raise InputError("Choose a file.")
        return files

    def _delete_uploads(self, field_name: str) -> None:
        for token in self.upload_tokens[field_name]:
            delete_staged_upload(self.image_set.project_id, token)

    def _read_outline(self, files: list[IO[bytes]]) -> None:
        expected_headers = [*self.page.expected_headers, *self.choices.roles]
        self.outline = read_outline(files, expected_headers, self.choices.sheet_names, self.page.count_subheader_rows)
        self.choices = restrict_to_file(self.choices, self.outline, self._list_roles)
        if self.outline.table is None:
            raise InputError("The workbook has a table on more than one sheet. Choose the sheets to read.")

    def _rephrase_options(self, message: str) -> str:
        return rephrase_options(message, self.page.option_describers)

    def _list_roles(self, header: str) -> Mapping[str, str]:
        return self.page.list_roles(header, self.outline.headers)


def handle_import_view(request: HttpRequest, image_set: ImageSet, page: ImportPage) -> HttpResponse:
    editor = MappingEditor(request, image_set, page)
    return handle_form_view(
        request,
        image_set.project,
        partial(page.form_class, initial=editor.choices.form_values),
        editor.preview_or_store,
        title=page.title,
        intro=page.intro,
        button="Preview",
        template="faceaudit/mapping_editor.html",
        state=editor,
    )
