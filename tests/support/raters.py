"""A study factory, and a test client for the rater's page and JSON endpoints."""

import hashlib
import re

from django.http import HttpResponse
from django.test import Client

from annotation.models import Study, Trial
from annotation.rater.authentication import set_identity_cookie
from annotation.rater.identity import RaterIdentity
from annotation.services.studies import create_study
from tests.support.answers import make_answers

STUDY_DEFAULTS = {
    "slug": "faces",
    "consent": "I agree.",
    "state": "open",
    "raters_per_image": 3,
    "images_per_rater": 3,
    "completion_code": "CODE42",
}


def make_study(image_set, **overrides):
    return create_study(Study(image_set=image_set, **STUDY_DEFAULTS | overrides))


def make_prolific_id(name):
    """Return an ID in Prolific's format, which is the same for the same `name`."""
    return hashlib.sha256(name.encode()).hexdigest()[:24]


class RaterClient:
    """One rater's browser. It opens the entry link on construction, and stores the response as `page`.

    A link admits only IDs in Prolific's format. With a readable `identifier` such as "p1", the browser therefore starts
    with the cookie of an admitted rater.
    """

    def __init__(self, identifier, slug="faces", **query):
        self.client = Client(enforce_csrf_checks=True)
        self.page_path = f"/s/{slug}/"
        default_query = {"PROLIFIC_PID": identifier, "STUDY_ID": "s", "SESSION_ID": "x"}
        query = default_query | query
        if not re.fullmatch("[a-f0-9]{24}", identifier):
            response = HttpResponse()
            set_identity_cookie(response, slug, RaterIdentity(identifier, query["SESSION_ID"]))
            self.client.cookies.update(response.cookies)
        self.page = self.client.get(self.page_path, query)

    def _send_json(self, send_request, path, body):
        headers = {"X-CSRFToken": self.client.cookies["csrftoken"].value}
        return send_request(self.page_path + path, body, "application/json", headers=headers)

    def start_session(self, **body):
        """Consent, and store the response's trials as `trials`."""
        response = self._send_json(self.client.post, "start/", {"consent": True} | body)
        self.trials = response.json().get("trials")
        return response

    def put_answer(self, trial, revision=1, **body):
        return self._send_json(self.client.put, f"trials/{trial['id']}/", {"ms": 20_000, "revision": revision} | body)

    def finish_session(self, **body):
        return self._send_json(self.client.post, "finish/", body)

    def answer_all_trials(self, **answer_options):
        """Start the session and answer each trial with `make_answers(**answer_options)`, without finishing."""
        assert self.start_session().status_code == 200
        for trial in self.trials:
            assert self.put_answer(trial, answers=make_answers(**answer_options)).status_code == 200
        return self

    def complete_session(self, **answer_options):
        assert self.answer_all_trials(**answer_options).finish_session().status_code == 200
        return self


def get_assigned_paths(identifier):
    """Return the image path of each of the participant's trials, in order."""
    trials = Trial.objects.filter(participant__identifier=identifier).order_by("position")
    return list(trials.values_list("image__path", flat=True))
