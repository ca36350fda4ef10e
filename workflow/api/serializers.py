"""Base serializer, fields and validation that the API's views share."""

from collections.abc import Callable, Mapping
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers

from faceaudit.exceptions import InputError
from faceaudit.projects.models import Role


class EditableRelatedField(serializers.PrimaryKeyRelatedField):
    """The ID of an object in a project in which the requesting user is an editor or owner."""

    def get_queryset(self) -> QuerySet:
        return self.queryset.model.filter_visible_to(self.context["request"].user, Role.EDITOR)

    def to_internal_value(self, data: Any) -> Any:
        # The ORM would truncate 1.5 to the ID 1.
        return super().to_internal_value(serializers.IntegerField().to_internal_value(data))


class ProjectScopedSerializer(serializers.ModelSerializer):
    serializer_related_field = EditableRelatedField


class ParsedListField(serializers.ListField):
    """A list of strings in command-line syntax, such as KEY=HEADER. Its value is the result of `parse`."""

    def __init__(self, parse: Callable[[list[str]], Any], example: str) -> None:
        super().__init__(child=serializers.CharField(), default=lambda: parse([]), help_text=f"Such as {example}")
        self.parse = parse

    def to_internal_value(self, data: Any) -> Any:
        try:
            return self.parse(super().to_internal_value(data))
        except InputError as error:
            raise serializers.ValidationError(str(error)) from None


def reject_unknown_fields(field: serializers.Field, data: Any, path: str = "") -> None:
    """Raise `InputError` if `data` has a key, at any depth, that the serializer `field` does not declare.

    `path` locates `data` in the request's body, as in "questions[0]". A value of the wrong type is left to `field`.
    """
    if isinstance(field, serializers.Serializer) and isinstance(data, Mapping):
        prefix = f"{path}." if path else ""
        unknown_names = set(data) - set(field.fields)
        if unknown_names:
            valid_names = ", ".join(field.fields)
            raise InputError(f"There is no field {prefix}{min(unknown_names)}. The valid fields are {valid_names}.")
        for name, value in data.items():
            reject_unknown_fields(field.fields[name], value, prefix + name)
    elif isinstance(field, serializers.ListSerializer | serializers.ListField) and isinstance(data, list):
        for index, item in enumerate(data):
            reject_unknown_fields(field.child, item, f"{path}[{index}]")
