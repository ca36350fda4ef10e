from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join

from faceaudit.images.processing.cropping import SCORING_FRAMINGS
from scoring.backends.base import Task
from scoring.backends.huggingface.catalogue import HUB_PREFIX, TESTED_MODELS
from scoring.backends.options import DEFAULT_REFERENCE_PROMPT
from scoring.backends.python_callable import list_plugins
from scoring.backends.stylegan import catalogue

UPLOADED_FILE, OTHER_HUB_MODEL = "file", "hub"
HUB_URL = "https://huggingface.co/"
# The fields that each choice of model shows. The script hides and disables the others.
TASK_FIELDS = {
    Task.IMAGE_TEXT: ["prompts", "reference_prompt"],
    Task.CLASSIFIER: ["labels"],
    Task.DETECTOR: ["labels"],
}


class LinesField(forms.CharField):
    """A list with an item on each line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 3}), **options)

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class ScoringForm(forms.Form):
    model = forms.ChoiceField()
    hub_model = forms.CharField(
        label="Hugging Face model",
        required=False,
        max_length=300,
        help_text="ORG/NAME or ORG/NAME@REVISION: an image-text model, an image classifier or an object detector. "
        "Only safetensors weights are read, and none of the model's own code is run.",
    )
    prompts = LinesField(
        help_text="For an image-text model. One on each line, as TEXT or NAME=TEXT, such as doctor=a photo of a doctor."
    )
    reference_prompt = forms.CharField(
        required=False,
        widget=forms.TextInput({"placeholder": DEFAULT_REFERENCE_PROMPT}),
        help_text="Its similarity is subtracted from each prompt's, since groups differ in their similarity to any "
        "text. Write none to subtract nothing.",
    )
    labels = LinesField(help_text="For a classifier or a detector. The name of one class on each line, such as person.")
    accept_licence = forms.BooleanField(
        label="I accept NVIDIA's licence",
        required=False,
        help_text=format_html(
            "{} {}",
            catalogue.LICENCE_NOTICE,
            format_html_join(
                ", ",
                '<a class="fa-link" href="{1}" target="_blank" rel="noreferrer">{0}</a>',
                catalogue.LICENCE_URLS.items(),
            ),
        ),
    )
    checkpoint = forms.FileField(
        label="Checkpoint file",
        required=False,
        widget=forms.FileInput,
        help_text="A StyleGAN2 or StyleGAN3 .pkl, or a state dict as .pt or .safetensors. Nothing in it is run.",
    )
    input_range = forms.ChoiceField(choices=catalogue.INPUT_RANGES, required=False)
    framing = forms.ChoiceField(
        choices={"": "The model's own"} | {name: f"{name}: {text}" for name, text in SCORING_FRAMINGS.items()},
        required=False,
        help_text="Which part of each image the model sees. Its own is whole, but for StyleGAN: ffhq or ffhqu for "
        "NVIDIA's models, and centre for others.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        model_field: Any = self.fields["model"]
        model_field.choices = _list_model_choices()

    def clean(self) -> dict[str, Any]:
        """Add `model_name`, which is None for an uploaded file."""
        data = self.cleaned_data
        model = data.get("model")
        if model == OTHER_HUB_MODEL:
            repo_id = data.get("hub_model", "").removeprefix(HUB_PREFIX).removeprefix(HUB_URL).strip("/")
            if not repo_id:
                self.add_error("hub_model", "Give the model's name, such as google/siglip-base-patch16-224.")
            model = HUB_PREFIX + repo_id
        elif data.get("hub_model"):
            self.add_error("hub_model", "To use this name, choose “Another model on Hugging Face” above.")
        return data | {"model_name": None if model == UPLOADED_FILE else model}


def get_fields_by_model() -> dict[str, list[str]]:
    """Return the optional fields that apply to each choice of model."""
    return {
        **{name: TASK_FIELDS[entry.task] for name, entry in TESTED_MODELS.items()},
        OTHER_HUB_MODEL: ["hub_model", "prompts", "reference_prompt", "labels"],
        **{name: ["accept_licence", "input_range"] for name in catalogue.OFFICIAL},
        **{name: ["input_range"] for name in catalogue.CONTROLS},
        UPLOADED_FILE: ["checkpoint", "input_range"],
    }


def _list_model_choices() -> dict[str, dict[str, str]]:
    tested = {
        name: f"{entry.title}: {entry.task}, {entry.megabytes:,} MB, {entry.licence}"
        for name, entry in TESTED_MODELS.items()
    }
    official = {name: f"{name} (the paper's)" if name == catalogue.PAPER_MODEL else name for name in catalogue.OFFICIAL}
    groups = {
        "Hugging Face (downloaded once)": tested | {OTHER_HUB_MODEL: "Another model on Hugging Face"},
        "NVIDIA's StyleGAN discriminators (downloaded once)": official,
        "Untrained controls (random weights)": {name: name for name in catalogue.CONTROLS},
        "Installed scorers": {name: name for name in list_plugins()},
        "Your own": {UPLOADED_FILE: "A StyleGAN checkpoint file"},
    }
    return {title: choices for title, choices in groups.items() if choices}
