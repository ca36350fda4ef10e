"""Form fields that several forms share."""

from collections.abc import Callable
from typing import Any

from django import forms

from faceaudit.exceptions import InputError


class RuleListField(forms.CharField):
    """A text area with one value of the command-line `option` per line. It cleans to the result of `parse(values)`."""

    def __init__(self, parse: Callable[[list[str]], Any], option: str, example: str, **kwargs: Any) -> None:
        widget = forms.Textarea({"rows": 2, "placeholder": example})
        super().__init__(required=False, widget=widget, help_text=f"One per line; the same as {option}.", **kwargs)
        self.parse = parse
        self.option = option

    def clean(self, value: Any) -> Any:
        # A line pasted from a shell command may include the option's name and quotes.
        rules = (line.strip().removeprefix(self.option).strip(" '\"") for line in super().clean(value).splitlines())
        try:
            return self.parse([rule for rule in rules if rule])
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
