"""What a user has chosen in the mapping editor, and its translation into the arguments of an import."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from faceaudit.exceptions import InputError
from faceaudit.tables.mapping import UnknownValue
from faceaudit.tables.read_options import ReadOptions, RowFilter

IGNORED_ROLE = "ignore"
# The actions of a `ValueChoice`. Any other is `OPTION_PREFIX` and an option's code, or empty for none.
KEEP_ACTION = "keep"
MISSING_ACTION = "missing"
MISSING_EVERYWHERE_ACTION = "missing-everywhere"
OPTION_PREFIX = "="
# With two form fields each, these and the columns stay within Django's limit of 1,000 fields.
MAX_VALUE_CHOICES = 250


@dataclass(frozen=True)
class ValueChoice:
    """How one distinct cell text is read."""

    header: str
    key: str
    text: str
    count: int
    # Empty for a value that can be read without a choice.
    problem: str
    # (code, label) pairs.
    options: Sequence[Sequence[str]]
    action: str = ""
    # Takes precedence over `action`.
    new_name: str = ""

    @property
    def is_chosen(self) -> bool:
        return bool(self.action or self.new_name)

    @property
    def is_missing(self) -> bool:
        return self.action in (MISSING_ACTION, MISSING_EVERYWHERE_ACTION) and not self.new_name

    @property
    def accepts_new_name(self) -> bool:
        """Whether the value is a group or an option, as opposed to a point of a scale."""
        return any(not code.lstrip("-").isdigit() for code, _ in self.options)

    def list_actions(self) -> list[tuple[str, str]]:
        """Return the (action, label) pairs of its drop-down."""
        actions = [("", "Choose…" if self.problem else "As it is")]
        actions += [(OPTION_PREFIX + code, label) for code, label in self.options]
        if self.problem and self.accepts_new_name:
            actions.append((KEEP_ACTION, "A value of its own"))
        return [*actions, (MISSING_ACTION, "Missing, in this column"), (MISSING_EVERYWHERE_ACTION, "Missing, anywhere")]


@dataclass
class MappingChoices:
    """The field names are stored, in `mapping_choices`."""

    # {header: role}. The role of any other column is detected.
    roles: dict[str, str] = field(default_factory=dict)
    values: list[ValueChoice] = field(default_factory=list)
    missing_values: list[str] = field(default_factory=list)
    row_filters: list[RowFilter] = field(default_factory=list)
    sheet_names: list[str] = field(default_factory=list)
    # {scale key: [low, high]}, as typed.
    scale_ranges: dict[str, list[str]] = field(default_factory=dict)
    # The values of the page's other form fields, as typed.
    form_values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        choices = cls(**data)
        choices.values = [ValueChoice(**value) for value in data.get("values", [])]
        choices.row_filters = [RowFilter(*row_filter) for row_filter in data.get("row_filters", [])]
        return choices

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def without_unchosen_values(self) -> Self:
        return replace(self, values=[value for value in self.values if value.is_chosen])

    def add_values(self, values: Iterable[UnknownValue]) -> None:
        """Offer a choice for each of `values`, unless a choice for its key and text covers it."""
        covered = {(value.key, value.text) for value in self.values if value.action != MISSING_ACTION}
        listed = {(value.header, value.key, value.text) for value in self.values}
        for value in values:
            is_new = (value.key, value.text) not in covered and (value.header, value.key, value.text) not in listed
            if is_new and len(self.values) < MAX_VALUE_CHOICES:
                covered.add((value.key, value.text))
                self.values.append(
                    ValueChoice(value.header, value.key, value.text, int(value.count), value.problem, value.choices)
                )

    def get_read_options(self) -> ReadOptions:
        missing_values = [
            f"{value.header}={value.text}" if value.action == MISSING_ACTION else value.text
            for value in self.values
            if value.is_missing
        ]
        return ReadOptions(
            ignored_headers=tuple(header for header, role in self.roles.items() if role == IGNORED_ROLE),
            missing_values=(*self.missing_values, *missing_values),
            optional_missing_values=tuple(missing_values),
            row_filters=tuple(self.row_filters),
            sheet_names=tuple(self.sheet_names),
        )

    def get_value_rules(self) -> list[str]:
        """Return the chosen recodings in the syntax of --value."""
        rules = []
        for value in self.values:
            if value.is_chosen and not value.is_missing:
                target = value.text if value.action == KEEP_ACTION else value.action.removeprefix(OPTION_PREFIX)
                rules.append(f"{value.key}:{value.text}={(value.new_name or target).replace('=', ' ')}")
        return rules

    def get_scale_rules(self) -> list[str]:
        """Return the ranges in the syntax of --scale."""
        for key, (low, high) in self.scale_ranges.items():
            if not low or not high or low == high:
                raise InputError(f"The range of {key} needs two different numbers, or neither.")
        return [f"{key}={low}:{high}" for key, (low, high) in self.scale_ranges.items()]

    def get_column_mapping(self, excluded_roles: Sequence[str] = ()) -> dict[str, str]:
        """Return {role: header} for the columns that are read. Two columns with one role are an `InputError`."""
        column_mapping: dict[str, str] = {}
        for header, role in self.roles.items():
            if role not in (IGNORED_ROLE, *excluded_roles) and column_mapping.setdefault(role, header) != header:
                raise InputError(f"“{column_mapping[role]}” and “{header}” are both read as {role}. Change one.")
        return column_mapping
