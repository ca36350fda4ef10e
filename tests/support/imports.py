"""Imports a table or ratings through the admin's mapping editor."""

from bs4 import BeautifulSoup
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse


class ImportPageDriver:
    """Submits the editor's form as a browser does: with the controls of the last response, and the given changes."""

    def __init__(self, client, url_name, image_set):
        self.client, self.url = client, reverse(url_name, args=[image_set.pk])
        self.page = BeautifulSoup(client.get(self.url).text, "html.parser")

    def preview(self, content=None, *, name="t.csv", choices=None, **fields):
        """Return the HTML. `choices` maps the label of a drop-down to that of an option."""
        if content is not None:
            fields["file"] = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
        for label, option_label in (choices or {}).items():
            select = self.get_select(label)
            fields[select["name"]] = select.find("option", string=option_label)["value"]
        html = self.client.post(self.url, self._read_controls() | fields, follow=True).text
        self.page = BeautifulSoup(html, "html.parser")
        return html

    def confirm(self, **changes):
        return self.preview(confirmed=self.page.select_one("[name=confirmed]")["value"], **changes)

    def get_select(self, label):
        return self.page.find(id=self.page.find("label", string=label)["for"])

    def _read_controls(self):
        data = {}
        for control in self.page.select("form[enctype] :is(input, select, textarea)[name]:not([type=file])"):
            if control.name == "select":
                value = (control.find("option", selected=True) or control.option)["value"]
            elif control.name == "textarea":
                value = control.text.removeprefix("\n")
            elif control.get("type") == "checkbox":
                value = control.get("value", "on") if control.has_attr("checked") else None
            else:
                value = control.get("value", "")
            # Without the CSRF token, no response is replayed to a repeated submission.
            if value is not None and control["name"] != "csrfmiddlewaretoken":
                data.setdefault(control["name"], []).append(value)
        return data


def preview_and_confirm_import(client, url_name, image_set, csv_text, **form_data):
    """Yield the HTML of the preview. Then confirm the import, and yield the HTML of the page that follows."""
    page = ImportPageDriver(client, url_name, image_set)
    yield page.preview(csv_text, **form_data)
    yield page.confirm()
