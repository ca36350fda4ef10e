"""The form for rewording the rater's pages."""

from typing import Any

from django import forms

from annotation.models import Study
from annotation.rater.texts import MAX_WORDING_LENGTH, SOURCE_TEXTS, TEXTS_BY_GROUP, get_texts

# A longer English text gets a text area.
MAX_SINGLE_LINE_LENGTH = 60


class TextsForm(forms.Form):
    """Has a field for each text key, labelled with the built-in English text."""

    def __init__(self, *args: Any, study: Study, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for key, text in get_texts(study.language, study.texts).items():
            attributes = {"lang": study.language}
            is_long = len(SOURCE_TEXTS[key]) > MAX_SINGLE_LINE_LENGTH
            self.fields[key] = forms.CharField(
                label=SOURCE_TEXTS[key],
                initial=text,
                required=False,
                max_length=MAX_WORDING_LENGTH,
                help_text=f"{key} (reworded)" if key in study.texts else key,
                widget=forms.Textarea(attributes | {"rows": 2}) if is_long else forms.TextInput(attributes),
            )

    def get_field_groups(self) -> dict[str, list[forms.BoundField]]:
        return {title: [self[key] for key in texts] for title, texts in TEXTS_BY_GROUP.items()}
