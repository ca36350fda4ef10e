"""The form that confirms a participant's withdrawal."""

from django import forms


class WithdrawalForm(forms.Form):
    everywhere = forms.BooleanField(label="Also erase them from those", required=False, initial=True)
