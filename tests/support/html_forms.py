"""Reads a page's forms from its HTML and submits them as a browser would."""

import re
from dataclasses import dataclass, replace
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from django.test import Client


@dataclass(frozen=True)
class FormRequest:
    """The POST request that the button labelled `button_label` sends."""

    button_label: str
    url: str
    data: dict

    def fill_fields(self, **values):
        return replace(self, data=self.data | values)

    def send_with(self, client, **options):
        return client.post(self.url, self.data, **options)


def create_browser_client(user=None):
    """Return a client that is subject to CSRF checks, signed in as `user` if given."""
    client = Client(enforce_csrf_checks=True)
    if user:
        client.force_login(user)
    return client


def parse_form_requests(response):
    """Return a `FormRequest` for each submit button in `response` whose form has the method POST."""
    document = BeautifulSoup(response.text, "html.parser")
    page_url = response.wsgi_request.get_full_path()
    requests = []
    for button in document.select("button:not([type=button]), input[type=submit]"):
        form = document.find(id=button["form"]) if button.has_attr("form") else button.find_parent("form")
        if form and form.get("method") == "post":
            data = _read_fields(form)
            if button.has_attr("name"):
                data[button["name"]] = button.get("value", "")
            url = urljoin(page_url, button.get("formaction") or form.get("action", ""))
            requests.append(FormRequest(button.get_text(strip=True) or button["value"], url, data))
    return requests


def find_form_request(response, button_label):
    """Return the request of the first button in `response` whose label starts with `button_label`."""
    return next(request for request in parse_form_requests(response) if request.button_label.startswith(button_label))


def _read_fields(form):
    values_by_name = {}
    for field in form.select(":is(input, select, textarea)[name]:not([disabled], [type=file])"):
        if field.name == "textarea":
            value = re.sub(r"\r?\n", "\r\n", field.text.removeprefix("\n"))
        elif field.name == "select":
            option = field.select_one("option[selected]") or field.option
            value = option["value"] if option else ""
        elif field.get("type") in ("checkbox", "radio"):
            if not field.has_attr("checked"):
                continue
            value = field.get("value", "on")
        else:
            value = field.get("value", "")
        values_by_name.setdefault(field["name"], []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in values_by_name.items()}
