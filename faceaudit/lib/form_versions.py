"""Optimistic concurrency control for edit forms.

A form's hidden `form_version` field holds a digest of each stored value at the time of rendering. If a value differs
at submission, nothing is saved, and the form is displayed again with the user's input and the new version.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from django import forms

VERSION_FIELD_NAME = "form_version"


class Conflict(NamedTuple):
    label: str
    stored_text: str
    # What the form that is displayed again does about it, if that depends on the value.
    resolution: str = ""


@dataclass(frozen=True)
class VersionCheck:
    """The context of faceaudit/version_check.html."""

    # The value for the hidden field.
    version: str
    conflicts: list[Conflict]


class VersionCheckMixin(forms.BaseForm):
    """For a model form that Django's admin processes. `handle_form_view` checks its forms without this."""

    @cached_property
    def version_check(self) -> VersionCheck:
        return check_field_versions(self)

    def is_valid(self) -> bool:
        return not self.version_check.conflicts and super().is_valid()


def check_value_versions(data: Mapping[str, Any], stored_values: Mapping[str, object]) -> VersionCheck:
    """Compare the version in the submitted `data` with `stored_values`, whose keys are labels for the user."""
    digests = {label: _compute_digest(value) for label, value in stored_values.items()}
    submitted_digests = _parse_version(data)
    conflicts = []
    if submitted_digests is not None:
        conflicts = [
            Conflict(label, _format_value(stored_values.get(label, "(removed)")))
            for label in digests | submitted_digests
            if digests.get(label) != submitted_digests.get(label)
        ]
    return VersionCheck(json.dumps(digests), conflicts)


def check_field_versions(form: forms.BaseForm) -> VersionCheck:
    """Compare the version that `form` was submitted with to its fields' initial values. Call it before validation.

    A conflicting field that the user did not edit takes the stored value in `form.data`, so that submitting the form
    again reverts nothing.
    """
    digests = {field.html_name: _compute_digest(_get_stored_value(field)) for field in form if not field.field.disabled}
    submitted_digests = _parse_version(form.data)
    conflicts = []
    if submitted_digests is not None:
        form.data = form.data.copy()  # type: ignore[attr-defined]
        for field in form:
            submitted_digest = submitted_digests.get(field.html_name)
            if submitted_digest == digests.get(field.html_name):
                continue
            conflict = _merge_field(field, submitted_digest)
            if conflict:
                conflicts.append(conflict)
    return VersionCheck(json.dumps(digests), conflicts)


def _merge_field(field: forms.BoundField, submitted_digest: str | None) -> Conflict | None:
    """Reconcile a field whose stored value or `disabled` has changed. `submitted_digest` is None if it was disabled."""
    stored_value = _get_stored_value(field)
    stored_text = _format_value(stored_value)
    if _format_value(field.data) == stored_text:
        return None
    if field.field.disabled:
        resolution = "It can no longer be edited."
    elif submitted_digest in (None, _compute_digest(field.data)):
        data: Any = field.form.data
        data.setlist(field.html_name, stored_value if isinstance(stored_value, list) else [stored_value])
        resolution = "The form now has this value."
    else:
        resolution = "The form has your value, which will replace this one."
    return Conflict(str(field.label), stored_text, resolution)


def _parse_version(data: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return None if `data` has no version. A malformed version matches no stored value."""
    if VERSION_FIELD_NAME not in data:
        return None
    try:
        digests = json.loads(data[VERSION_FIELD_NAME])
    except ValueError, RecursionError:
        return {}
    is_valid = isinstance(digests, dict) and all(label.isprintable() for label in digests)
    return digests if is_valid else {}


def _get_stored_value(field: forms.BoundField) -> Any:
    return field.field.prepare_value(field.initial)


def _compute_digest(value: object) -> str:
    return hashlib.sha256(_format_value(value).encode(errors="replace")).hexdigest()[:16]


def _format_value(value: object) -> str:
    """Return text that is the same for a stored value and for that value as a browser submits it."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, list):
        return ", ".join(sorted(map(_format_value, value)))
    return "" if value is None else "\n".join(str(value).strip().splitlines())
