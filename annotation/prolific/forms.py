"""Forms for the Prolific pages. They parse input, and the services validate each operation."""

from collections import defaultdict
from decimal import Decimal
from typing import Any

from django import forms

from annotation.prolific.services import drafts
from annotation.prolific.services.submission_review import MAX_NOTE_LENGTH


class MoneyField(forms.DecimalField):
    """An amount that is entered in pounds or dollars, and cleaned to cents."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(min_value=Decimal("0.01"), max_value=drafts.MAX_CENTS // 100, decimal_places=2, **kwargs)

    def clean(self, value: Any) -> Any:
        amount = super().clean(value)
        return None if amount is None else int(amount * 100)


def _build_max_concurrent_field() -> forms.IntegerField:
    return forms.IntegerField(
        label="Simultaneous raters",
        required=False,
        min_value=1,
        max_value=drafts.MAX_PLACES,
        help_text="At most this many people rate at a time. Leave it empty for no limit.",
    )


class DraftForm(forms.Form):
    """The fields of `DraftParameters`."""

    project = forms.ChoiceField(label="Workspace and project")
    description = forms.CharField(
        widget=forms.Textarea({"rows": 3}),
        max_length=drafts.MAX_DESCRIPTION_LENGTH,
        help_text="Participants read this before they take a place.",
    )
    places = forms.IntegerField(
        min_value=1, max_value=drafts.MAX_PLACES, help_text="The default is the number of raters that the study needs."
    )
    minutes = forms.IntegerField(
        min_value=1,
        max_value=drafts.MAX_MINUTES,
        help_text="The default is an estimate from the number of questions. Time yourself in the preview.",
    )
    reward = MoneyField(
        help_text="Per participant, in pounds or dollars. Prolific recommends £9 or $12 an hour, and requires £6 or $8."
    )
    budget = MoneyField(
        label="Budget cap",
        required=False,
        help_text="The maximum total cost of places. If empty, it allows for replacing one rater in five.",
    )
    devices = forms.MultipleChoiceField(
        choices=[(device, device.capitalize()) for device in drafts.DEVICES],
        initial=drafts.DEVICES,
        widget=forms.CheckboxSelectMultiple,
    )
    content_warning = forms.CharField(
        required=False,
        max_length=drafts.MAX_CONTENT_WARNING_LENGTH,
        help_text="If the images or questions could upset someone, say how.",
    )
    max_concurrent = _build_max_concurrent_field()
    # Negated, so that a request without the field gets the default.
    admit_earlier_raters = forms.BooleanField(
        label="Admit people who have rated these images before",
        required=False,
        help_text="By default, the raters of your pilots and other studies of any of these images are excluded.",
    )

    def __init__(self, *args: Any, destinations: list[drafts.Destination], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices_by_workspace = defaultdict(list)
        for destination in destinations:
            label = f"{destination.workspace_title} › {destination.project_title} ({destination.currency})"
            choices_by_workspace[destination.workspace_title].append((destination.project, label))
        self.fields["project"].choices = choices_by_workspace  # type: ignore[attr-defined]

    def get_parameters(self) -> drafts.DraftParameters:
        values = dict(self.cleaned_data)
        return drafts.DraftParameters(exclude_earlier_raters=not values.pop("admit_earlier_raters"), **values)


class DraftUpdateForm(forms.Form):
    places = forms.IntegerField(min_value=1, max_value=drafts.MAX_PLACES)
    minutes = forms.IntegerField(min_value=1, max_value=drafts.MAX_MINUTES)
    reward = MoneyField(help_text="Per participant, in pounds or dollars.")
    description = forms.CharField(
        label="New description",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        max_length=drafts.MAX_DESCRIPTION_LENGTH,
        help_text="Leave it empty to keep the draft's.",
    )


class ConcurrencyForm(forms.Form):
    max_concurrent = _build_max_concurrent_field()


class TestStudyForm(forms.Form):
    email = forms.EmailField(
        label="Email address for a new test participant",
        required=False,
        help_text="One that Prolific does not know yet. Sign in with it by resetting its password. Leave it empty if "
        "the workspace already has a test participant.",
    )


class ScreenerActionForm(forms.Form):
    """The buttons of the list of screeners. `remove` is the ID of a filter."""

    ACTIONS = ("apply_set", "save_set", "exclude_earlier", "admit_earlier")

    action = forms.ChoiceField(choices=[(action, action) for action in ACTIONS], required=False)
    remove = forms.CharField(required=False)
    filter_set = forms.CharField(required=False)
    name = forms.CharField(required=False)


class AttachStudyForm(forms.Form):
    prolific_study = forms.CharField(
        max_length=drafts.MAX_STUDY_REFERENCE_LENGTH, help_text="Its ID, or the URL of its page on Prolific."
    )


class AddPlacesForm(forms.Form):
    more_places = forms.IntegerField(label="New places", min_value=0, max_value=drafts.MAX_PLACES)


class BudgetForm(forms.Form):
    budget = MoneyField(label="Budget cap", help_text="In pounds or dollars, with fees and VAT.")


class SubmissionReviewForm(forms.Form):
    ACTIONS = ("approve_recommended", "approve", "return", "reject", "bonus")

    action = forms.ChoiceField(choices=[(action, action) for action in ACTIONS])
    note = forms.CharField(
        label="Note for a return or a rejection",
        required=False,
        max_length=MAX_NOTE_LENGTH,
        help_text="Added to a message that states the facts.",
    )
    bonus = MoneyField(label="Bonus for each", required=False, help_text="In pounds or dollars.")


class OrderActionForm(forms.Form):
    """Confirms a proposed order, or records the outcome of a bonus."""

    ACTIONS = ("confirm", "paid", "unpaid")

    action = forms.ChoiceField(choices=[(action, action) for action in ACTIONS])


class DemographicsForm(forms.Form):
    file = forms.FileField(label="Prolific's demographic export", required=False, widget=forms.FileInput)
    use_export = forms.BooleanField(
        label="Use one of the study's exports",
        required=False,
        help_text="Prolific allows two different exports of a study. The first download from here counts as one, "
        "and repeating it does not.",
    )

    def __init__(self, *args: Any, can_download: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not can_download:
            self.fields["file"].required = True
            del self.fields["use_export"]


class ExportComparisonForm(forms.Form):
    file = forms.FileField(
        label="Prolific's export",
        widget=forms.FileInput,
        help_text="The study's demographic data, as downloaded from its submissions page. The file is not stored.",
    )
