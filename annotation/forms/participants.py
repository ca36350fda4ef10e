"""The form for a researcher's decision about a participant."""

from django import forms

from annotation.services.decisions import MAX_REASON_LENGTH


class ParticipantDecisionForm(forms.Form):
    action = forms.ChoiceField(
        label="Decision",
        choices={
            "": "Choose one",
            "Data": {"excluded": "Exclude their answers", "included": "Include their answers"},
            "Progress": {"returned": "They returned the submission", "abandoned": "Undo the return"},
            "Payment (a record only: this pays nobody)": {"approved": "Approved", "rejected": "Rejected"},
        },
    )
    reason = forms.CharField(
        required=False,
        max_length=MAX_REASON_LENGTH,
        help_text="Disagreeing with other raters about race is not a sign of poor work.",
    )
