"""Dry runs of a study: simulated raters complete a copy of it, and the original is unchanged."""

import random
import secrets
from functools import partial
from typing import Any

import httpx
from django.core.handlers.wsgi import WSGIHandler
from django.db import transaction
from django.utils import timezone

from annotation.models import Study, Trial
from annotation.questions import Question
from annotation.services import slots
from annotation.services.image_pool import get_stored_pool, refresh_pool
from annotation.services.studies import DESIGN_FIELDS, FILTER_FIELDS, store_study
from annotation.simulation.client import RaterBehaviour, simulate_rater
from faceaudit.exceptions import InputError
from faceaudit.jobs.services import create_job

MAX_RATERS = 100_000
# The completion codes are not copied, so that the copy cannot reveal them.
COPIED_FIELDS = [
    *DESIGN_FIELDS,
    *FILTER_FIELDS,
    "name",
    "image_set",
    "extremes",
    "questions",
    "consent",
    "instructions",
    "debrief",
    "texts",
    "raters_per_image",
    "ask_about_raters",
    "image_side",
]


def start_simulation(study: Study, rater_count: int | None = None, *, inline: bool = False) -> Study:
    """Create and return a copy of `study` whose job simulates `rater_count` raters, by default until it is full.

    With `inline`, the job is not queued and the caller runs it.
    """
    if rater_count is not None and not 1 <= rater_count <= MAX_RATERS:
        raise InputError(f"The number of raters must be from 1 to {MAX_RATERS:,}, not {rater_count}.")
    simulation = Study(**{name: getattr(study, name) for name in COPIED_FIELDS}, rehearsal_of=study, simulated=True)
    # The copy is open, so its URL must be unguessable.
    simulation.slug = f"simulated-{secrets.token_hex(8)}"
    simulation.state = Study.State.OPEN
    refresh_pool(study)
    pool = [image._replace(removed=False) for image in get_stored_pool(study)]
    with transaction.atomic():
        simulation.job = create_job(study.image_set.project, "simulate", f"Simulate {study}", inline=inline)
        store_study(simulation, pool)
        # The default is an upper bound that allows for dropouts and exclusions.
        simulation.job.total = rater_count or 2 * slots.count_max_remaining_raters(simulation) + 10
        simulation.job.save(update_fields=["total"])
    return simulation


def create_in_process_client() -> httpx.Client:
    """Return an HTTP client that calls the WSGI application directly, without a socket."""
    application: Any = WSGIHandler()
    return httpx.Client(transport=httpx.WSGITransport(application), base_url="http://localhost")


def run_simulated_rater(client: httpx.Client, study: Study, rater_number: int) -> bool:
    """Run the session of the rater with the 1-based `rater_number`. Return False if `study` did not admit them."""
    identifier = f"simulated-{rater_number:03}"
    behaviour = get_simulated_behaviour(rater_number)
    get_ground_truth = partial(_generate_ground_truth, study.question_list)
    is_admitted = simulate_rater(client, study.slug, identifier, get_ground_truth, behaviour)
    if is_admitted and behaviour == "dropout":
        _expire_lease(study, identifier)
    return is_admitted


def get_simulated_behaviour(rater_number: int) -> RaterBehaviour:
    """Of every ten raters, the second is careless and the fourth drops out."""
    if rater_number % 10 == 2:
        return "careless"
    if rater_number % 10 == 4:
        return "dropout"
    return "attentive"


def _generate_ground_truth(questions: list[Question], trial_id: int) -> dict[str, Any]:
    """Return random answers seeded by the ID of the trial's image, unrelated to the image's content."""
    generator = random.Random(Trial.objects.values_list("image", flat=True).get(pk=trial_id))
    return {question.key: generator.choice(question.values) for question in questions if question.values}


def _expire_lease(study: Study, identifier: str) -> None:
    with slots.lock_study(study.pk) as locked_study:
        study.participants.filter(identifier=identifier).update(last_active=timezone.now() - slots.LEASE_DURATION)
        slots.release_expired_leases(locked_study)
