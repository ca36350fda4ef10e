"""Forms that edit one of a draft's screeners. Their fields depend on Prolific's definition of the filter."""

import re
from typing import Any

from django import forms

from annotation.prolific.filters import remove_quotas
from annotation.prolific.transport import Json

MAX_QUOTA_WEIGHT = 100_000
# With more choices than this, a list box replaces the checkboxes.
MAX_CHECKBOX_COUNT = 300
BOUND_FIELD_CLASSES: dict[str, type[forms.Field]] = {
    "integer": forms.IntegerField,
    "float": forms.FloatField,
    "date": forms.DateField,
}
BAND_PATTERN = re.compile(r"(\d{1,9})\s*(?:-|–|to)\s*(\d{1,9})\s*:\s*(\d{1,6})")


class FilterForm(forms.Form):
    """`screener` is the current filter for `definition`, or an empty mapping."""

    def __init__(self, *args: Any, definition: Json, screener: Json, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.definition = definition
        self.screener = screener
        self.add_fields()

    def add_fields(self) -> None:
        raise NotImplementedError

    def build_screener(self) -> Json:
        raise NotImplementedError


class ScreenerForm(FilterForm):
    """The selected values or range."""

    def add_fields(self) -> None:
        definition = self.definition
        selected_values = self.screener.get("selected_values", [])
        if definition.get("type") == "range":
            data_type = definition.get("data_type") or "integer"
            for name, label, limit_key in (("lower", "From", "min"), ("upper", "To", "max")):
                limit = definition.get(limit_key)
                self.fields[name] = BOUND_FIELD_CLASSES.get(data_type, forms.IntegerField)(
                    label=label,
                    required=False,
                    initial=self.screener.get("selected_range", {}).get(name),
                    widget=forms.DateInput({"type": "date"}) if data_type == "date" else None,
                    help_text="" if limit is None else f"If empty: {limit}.",
                )
        elif definition.get("data_type") == "ParticipantID":
            self.fields["ids"] = forms.CharField(
                label="Participant IDs", widget=forms.Textarea({"rows": 6}), initial="\n".join(selected_values)
            )
        else:
            choices = [(value, str(label)) for value, label in (definition.get("choices") or {}).items()]
            is_short = len(choices) <= MAX_CHECKBOX_COUNT
            self.fields["values"] = forms.MultipleChoiceField(
                label="Admit any of",
                choices=choices,
                initial=selected_values,
                widget=forms.CheckboxSelectMultiple if is_short else forms.SelectMultiple({"size": 15}),
            )

    def build_screener(self) -> Json:
        """The quotas are kept only if the selection is unchanged."""
        values = self.cleaned_data
        screener: Json = {"filter_id": self.definition["filter_id"]}
        if "values" in values:
            # The browser sends the values in the order of the choices, which may not be the stored order.
            stored_values = self.screener.get("selected_values", [])
            is_unchanged = set(values["values"]) == set(stored_values)
            screener["selected_values"] = stored_values if is_unchanged else values["values"]
        elif "ids" in values:
            screener["selected_values"] = list(dict.fromkeys(re.findall(r"[^\s,;]+", values["ids"])))
        else:
            screener["selected_range"] = {
                name: bound if isinstance(bound, int | float) else bound.isoformat()
                for name, bound in values.items()
                if bound is not None
            }
        return self.screener if screener == remove_quotas(self.screener) else screener


class QuotaForm(FilterForm):
    """A weight for each selected value, or for each band of a range. With none, the screener has no quotas."""

    def add_fields(self) -> None:
        weightings = self.screener.get("weightings", {})
        if "selected_range" in self.screener:
            lines = [
                f"{band['selected_range'].get('lower')}-{band['selected_range'].get('upper')}: {band['weighting']:g}"
                for band in weightings.values()
            ]
            self.fields["bands"] = forms.CharField(
                required=False,
                widget=forms.Textarea({"rows": 5}),
                initial="\n".join(lines),
                help_text="One band and its weight on each line, such as 18-29: 1. They replace the range.",
            )
        labels = self.definition.get("choices") or {}
        for value in self.screener.get("selected_values", []):
            self.fields[f"weight_{value}"] = forms.IntegerField(
                label=str(labels.get(value, value)),
                required=False,
                min_value=1,
                max_value=MAX_QUOTA_WEIGHT,
                initial=weightings.get(value),
            )

    def clean_bands(self) -> list[Json]:
        bands = []
        for line in filter(str.strip, self.cleaned_data["bands"].splitlines()):
            match = BAND_PATTERN.fullmatch(line.strip())
            if match is None:
                raise forms.ValidationError(f"“{line[:40]}” is not a band with a weight, such as 18-29: 1.")
            lower, upper, weight = map(int, match.groups())
            bands.append({"selected_range": {"lower": lower, "upper": upper}, "weighting": weight})
        return bands

    def build_screener(self) -> Json:
        screener = remove_quotas(self.screener)
        if bands := self.cleaned_data.get("bands"):
            ranges = [band["selected_range"] for band in bands]
            screener["selected_range"] = {
                "lower": min(bounds["lower"] for bounds in ranges),
                "upper": max(bounds["upper"] for bounds in ranges),
            }
            weightings = {str(index): band for index, band in enumerate(bands)}
        else:
            weightings = {name.removeprefix("weight_"): weight for name, weight in self.cleaned_data.items() if weight}
        return screener | {"weightings": weightings} if weightings else screener
