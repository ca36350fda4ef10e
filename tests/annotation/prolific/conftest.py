"""A fake Prolific server, and a study at each stage of its recruitment."""

import pytest
from django.core.cache import cache

from annotation.prolific import transport
from annotation.prolific.services.drafts import propose_draft
from annotation.prolific.services.recruitment import propose_publish
from faceaudit.projects.services import set_recruitment_access
from tests.support.fake_prolific_server import TOKEN, FakeProlificServer
from tests.support.prolific import confirm_and_run, get_member, make_draft_parameters
from tests.support.raters import make_study


@pytest.fixture
def prolific(settings, monkeypatch):
    monkeypatch.setattr(transport, "INITIAL_BACKOFF_SECONDS", 0.001)
    cache.clear()
    with FakeProlificServer() as server:
        settings.PROLIFIC_URL = server.url
        settings.PROLIFIC_TOKEN = TOKEN
        settings.PUBLIC_URL = "http://127.0.0.1:8007"
        yield server


@pytest.fixture
def study(image_set, owner_client, prolific):
    """A study that needs six raters, with two attention checks each. It is not on Prolific yet."""
    set_recruitment_access(get_member())
    return make_study(image_set, state="draft", completion_code="", attention_checks=2)


@pytest.fixture
def draft_study(study):
    return confirm_and_run(propose_draft(study, make_draft_parameters())).study


@pytest.fixture
def live_study(draft_study):
    """A published study with six places at £0.75 each, and a budget cap of £8."""
    return confirm_and_run(propose_publish(draft_study)).study


@pytest.fixture
def two_rater_study(study):
    """A published study with two places, each of which covers half of the images."""
    study.raters_per_image = 1
    study.save()
    confirm_and_run(propose_draft(study, make_draft_parameters(places=2, budget=1000)))
    return confirm_and_run(propose_publish(study)).study
