"""Forms for importing a directory and for overriding a crop."""

from django import forms


class DirectoryImportForm(forms.Form):
    folder = forms.CharField(label="Directory on the server", help_text="The absolute path of a directory or ZIP file.")
    in_place = forms.BooleanField(
        label="Import in place",
        required=False,
        initial=True,
        help_text="No files are copied, so the directory must not move. A file that changes later is rejected, "
        "and its new content is never scored.",
    )


class CropForm(forms.Form):
    """The fields of a `Crop`. `validate_crop` checks their ranges."""

    left = forms.IntegerField()
    top = forms.IntegerField()
    side = forms.IntegerField()
    angle = forms.FloatField(label="Angle (degrees)", widget=forms.NumberInput({"step": 0.1}))
