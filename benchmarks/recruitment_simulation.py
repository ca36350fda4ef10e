"""One simulated Prolific study, in this process: raters, a researcher, a worker and an unreliable network interleave.

The application is the real one, and Prolific is the tests' fake server. The checks read the fake server's records.
"""

import contextlib
import random
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from unittest import mock

import httpx
from django.core.cache import cache
from django.db import transaction
from django.db.models import F
from django.test import override_settings
from django.utils import timezone

from annotation.models import Participant, Study
from annotation.prolific import transport
from annotation.prolific.models import Order, OrderItem, Recruitment
from annotation.prolific.selectors.reconciliation import Action, reconcile_submissions
from annotation.prolific.selectors.recruitment import compute_shortfall
from annotation.prolific.services import drafts, orders, recruitment, screeners, submission_review
from annotation.prolific.services.polling import schedule_due_syncs
from annotation.prolific.services.sync import sync_study
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from tests.support.fake_prolific.protocol import encode_body
from tests.support.fake_prolific_server import TOKEN, FakeProlificServer, Fault
from tests.support.prolific import (
    answer_trials,
    get_member,
    make_draft_parameters,
    open_link,
    post_webhook_event,
    run_prolific_jobs,
)
from tests.support.raters import make_study

IMAGE_COUNT = 4
IMAGES_PER_RATER = 2
MAX_STEP_COUNT = 3000
LOST_RESPONSE_RATE = 0.07
SERVER_ERROR_RATE = 0.03
LOST_WEBHOOK_RATE = 0.3
BONUS_CENTS = 20
BEHAVIOUR_WEIGHTS = {
    "completes": 48,
    "fails the checks": 10,
    "declines": 4,
    "returns at consent": 5,
    "returns midway": 10,
    "returns after finishing": 4,
    "times out midway": 7,
    "times out after the last face": 8,
    "times out and submits again": 4,
}
PAYABLE_BEHAVIOURS = ("completes", "times out after the last face", "times out and submits again")


@dataclass
class SimulationResult:
    violations: list[str] = field(default_factory=list)
    # How often each behaviour and fault occurred.
    counts: Counter[str] = field(default_factory=Counter)


class UnreliableProlific(FakeProlificServer):
    """Fails requests at random, but never two in a row, so that a caller who retries once gets an answer."""

    url = "http://127.0.0.1:1/api/v1/"

    def __init__(self, generator: random.Random, counts: Counter[str]) -> None:
        super().__init__()
        self.generator = generator
        self.counts = counts
        self.is_reliable = True
        self.has_just_failed = False
        self.undelivered_events: list[Any] = []

    def pop_fault(self, request_line: str) -> Any:
        draw = 1 if self.is_reliable or self.has_just_failed else self.generator.random()
        self.has_just_failed = draw < LOST_RESPONSE_RATE + SERVER_ERROR_RATE
        if not self.has_just_failed:
            return None
        self.counts["failed requests"] += 1
        return Fault.EXECUTE_THEN_DISCONNECT if draw < LOST_RESPONSE_RATE else (503, b"")

    def set_status(self, submission_id: str, status: str) -> None:
        super().set_status(submission_id, status)
        if self.generator.random() >= LOST_WEBHOOK_RATE:
            event = self.build_webhook_event(self.submissions[submission_id])
            self.undelivered_events += [event] * self.generator.choice([1, 1, 1, 2])

    def send_request(self, request: httpx.Request) -> httpx.Response:
        """The handler of an `httpx.MockTransport`: no socket is opened."""
        response, fault = self.handle_request(request.method, str(request.url), request.headers, request.read())
        if fault:
            raise httpx.RemoteProtocolError("The connection was closed.")
        return httpx.Response(response.status, content=encode_body(response.body), headers=response.headers)


def simulate_study(image_set: ImageSet, seed: int) -> SimulationResult:
    """Run a study of `image_set`, which has `IMAGE_COUNT` images, to its end, and roll back its rows."""
    result = SimulationResult()
    generator = random.Random(seed)
    prolific = UnreliableProlific(generator, result.counts)
    http_client = httpx.Client(transport=httpx.MockTransport(prolific.send_request))
    cache.clear()
    with (
        override_settings(PROLIFIC_URL=prolific.url, PROLIFIC_TOKEN=TOKEN, PUBLIC_URL="http://127.0.0.1:8007"),
        mock.patch.object(transport, "_get_http_client", lambda host: http_client),
        mock.patch.object(transport, "INITIAL_BACKOFF_SECONDS", 0),
        transaction.atomic(),
    ):
        _Simulation(image_set, prolific, generator, result).run()
        transaction.set_rollback(True)
    return result


class _Simulation:
    def __init__(
        self, image_set: ImageSet, prolific: UnreliableProlific, generator: random.Random, result: SimulationResult
    ) -> None:
        self.prolific = prolific
        self.generator = generator
        self.result = result
        self.user = get_member()
        self.study_id = make_study(
            image_set,
            state="draft",
            completion_code="",
            attention_checks=2,
            images_per_rater=IMAGES_PER_RATER,
            raters_per_image=generator.choice([1, 2, 2]),
        ).pk
        self.remote_id = ""
        # Each is a generator that yields between the steps of one rater.
        self.raters: list[Iterator[None]] = []
        self.behaviours_by_participant: dict[str, str] = {}

    def get_study(self) -> Study:
        return Study.objects.get(pk=self.study_id)

    def run(self) -> None:
        self.publish_study()
        for _ in range(MAX_STEP_COUNT):
            has_free_place = self.prolific.has_free_place(self.remote_id)
            is_idle = not self.raters and not has_free_place
            if is_idle and self.is_finished():
                break
            step_weights = {
                self.add_rater: 5 * has_free_place,
                self.advance_rater: 14 * bool(self.raters),
                self.deliver_webhook: 2 * bool(self.prolific.undelivered_events),
                self.run_worker: 1.5,
                self.poll_prolific: 0.3,
                self.act_as_researcher: 20 if is_idle else 1,
            }
            self.generator.choices(list(step_weights), list(step_weights.values()))[0]()
        else:
            self.result.violations.append(f"The study did not end in {MAX_STEP_COUNT} steps.")
        self.check_outcome()

    def publish_study(self) -> None:
        prolific, generator = self.prolific, self.generator
        prolific.supports_signed_links = generator.random() < 0.4
        study = self.get_study()
        places = study.raters_per_image * IMAGE_COUNT // IMAGES_PER_RATER
        parameters = make_draft_parameters(places=places, budget=50_000, max_concurrent=generator.choice([None, 2]))
        self.confirm_order(drafts.propose_draft(study, parameters))
        study = self.get_study()
        self.remote_id = study.prolific_study_id
        if generator.random() < 0.3:
            quotas = {"filter_id": "sex", "selected_values": ["0", "1"], "weightings": {"0": 1, "1": 1}}
            screeners.set_screener(screeners.fetch_audience(study), quotas, self.user)
            self.result.counts["quota studies"] += 1
        prolific.is_reliable = False
        prolific.processing_reads_per_change = generator.choice([0, 0, 1, 3])
        if generator.random() < 0.3:
            prolific.apply_study_transition({"action": "PUBLISH"}, self.remote_id)
            self.result.counts["studies published on Prolific"] += 1
        while prolific.studies[self.remote_id]["status"] == "UNPUBLISHED":
            with contextlib.suppress(InputError):
                self.confirm_order(recruitment.propose_publish(self.get_study()))

    def confirm_order(self, order: Order) -> None:
        """Confirm twice, as a double click does, and run the job."""
        for _ in range(2):
            orders.confirm_order(order, self.user)
        self.run_worker()

    def run_worker(self) -> None:
        run_prolific_jobs()

    def deliver_webhook(self) -> None:
        """Deliver any pending event, so that events are late and out of order."""
        events = self.prolific.undelivered_events
        if post_webhook_event(*events.pop(self.generator.randrange(len(events)))) != 200:
            self.result.violations.append("A webhook event was refused.")
        self.result.counts["delayed webhooks"] += 1

    def poll_prolific(self) -> None:
        """Poll as if a quarter of an hour had passed."""
        Recruitment.objects.update(next_sync=timezone.now())
        OrderItem.objects.filter(state=OrderItem.State.SENT).update(sent=F("sent") - timedelta(minutes=15))
        schedule_due_syncs(self.get_study().image_set.project)
        self.run_worker()

    # Raters

    def add_rater(self) -> None:
        submission = self.prolific.create_submission(self.remote_id)
        (behaviour,) = self.generator.choices(list(BEHAVIOUR_WEIGHTS), list(BEHAVIOUR_WEIGHTS.values()))
        self.behaviours_by_participant[submission["participant"]] = behaviour
        self.result.counts[f"raters: {behaviour}"] += 1
        self.raters.append(self.iterate_rater_steps(submission, behaviour))

    def advance_rater(self) -> None:
        rater = self.generator.choice(self.raters)
        try:
            next(rater)
        except StopIteration:
            self.raters.remove(rater)

    def open_study_link(self, submission: dict[str, Any]) -> Any:
        """A slow rater's signed link has expired. If the API then fails too, they fetch a new link."""
        if self.prolific.supports_signed_links and self.generator.random() < 0.3:
            self.result.counts["expired links"] += 1
            failure_count = self.result.counts["failed requests"]
            browser = open_link(self.prolific.build_link(submission, exp=int(time.time()) - 60))
            if browser.page.status_code == 200 or failure_count == self.result.counts["failed requests"]:
                return browser
        return open_link(self.prolific.build_link(submission))

    def record_denial(self, submission: dict[str, Any], stage: str) -> None:
        self.result.violations.append(f"A rater who held a place was turned away at {stage}.")
        self.behaviours_by_participant[submission["participant"]] = "turned away"
        self.prolific.set_status(submission["id"], "RETURNED")

    def iterate_rater_steps(self, submission: dict[str, Any], behaviour: str) -> Iterator[None]:
        prolific = self.prolific
        browser = self.open_study_link(submission)
        if 'id="setup"' not in browser.page.text:
            return self.record_denial(submission, "the link")
        yield
        if behaviour == "returns at consent":
            return prolific.set_status(submission["id"], "RETURNED")
        response = browser.start_session(consent=behaviour != "declines")
        if response.status_code != 200:
            return self.record_denial(submission, "consent")
        yield
        if behaviour == "declines":
            prolific.submit_code(submission, response.json()["completion_url"].rpartition("=")[2])
            yield
            return prolific.set_status(submission["id"], "RETURNED")
        is_partial = behaviour.endswith("midway")
        answer_trials(browser, 2 if behaviour == "fails the checks" else 0, 1 if is_partial else None)
        yield
        if behaviour == "returns midway":
            return prolific.set_status(submission["id"], "RETURNED")
        if behaviour.startswith("times out"):
            prolific.set_status(submission["id"], "TIMED-OUT")
            if behaviour == "times out and submits again":
                yield from self.iterate_resubmission_steps(submission)
            return None
        code = browser.finish_session().json()["completion_url"].rpartition("=")[2]
        yield
        if behaviour == "returns after finishing":
            return prolific.set_status(submission["id"], "RETURNED")
        return prolific.submit_code(submission, code)

    def iterate_resubmission_steps(self, first_submission: dict[str, Any]) -> Iterator[None]:
        """Take another place if one is free, and submit the code for the same answers."""
        yield
        if self.prolific.has_free_place(self.remote_id):
            submission = self.prolific.create_submission(self.remote_id, first_submission["participant"])
            browser = open_link(self.prolific.build_link(submission))
            yield
            browser.start_session()
            browser.finish_session()
            self.prolific.submit_code(submission, self.get_study().completion_code)
            self.result.counts["second submissions"] += 1

    def iterate_return_steps(self, submission: dict[str, Any]) -> Iterator[None]:
        yield
        if submission["status"] == "AWAITING REVIEW":
            self.prolific.set_status(submission["id"], "RETURNED")

    # The researcher

    def list_due_proposals(self) -> list[Any]:
        """Return a function for each order that the pages recommend, as of the last sync."""
        study = self.get_study()
        rows = [row for row in reconcile_submissions(study) if row.submission]

        def select_ids(condition: Any) -> list[str]:
            return [row.submission.prolific_id for row in rows if row.submission and condition(row)]

        rejected_ids = select_ids(lambda row: row.recommendation.action == Action.REJECT)
        duplicate_ids = select_ids(
            lambda row: row.recommendation.action == Action.INVESTIGATE and row.submission.status == "AWAITING REVIEW"
        )
        bonus_ids = select_ids(
            lambda row: row.submission.status == "APPROVED" and not row.bonus_cents and not row.open_item
        )
        proposals: list[Any] = []
        if any(row.is_approval_recommended for row in rows):
            proposals.append(lambda: submission_review.propose_approval(study))
        if rejected_ids:
            proposals.append(lambda: submission_review.propose_rejection(study, rejected_ids))
        if duplicate_ids:
            proposals.append(lambda: submission_review.propose_return(study, duplicate_ids, "You submitted twice."))
        # One participant of each study gets a bonus.
        if bonus_ids and not any(row.bonus_cents or row.open_item for row in rows):
            proposals.append(lambda: submission_review.propose_bonus(study, bonus_ids[:1], BONUS_CENTS))
        state = study.recruitment
        shortfall = compute_shortfall(state)
        if shortfall.places or (shortfall.raters and state.status != Recruitment.ACTIVE and not state.auto_paused):
            proposals.append(lambda: recruitment.propose_recruiting(study))
        return proposals

    def act_as_researcher(self) -> None:
        """Confirm one recommended order, and sometimes its duplicate from a second tab. Errors are ignored."""
        for order in Order.objects.filter(items__state=OrderItem.State.UNKNOWN).distinct():
            if paid_bonuses := orders.fetch_paid_bonuses(order):
                orders.settle_bonus(order, paid=any(paid_bonuses.values()), user=self.user)
                self.result.counts["bonuses with an unknown outcome"] += 1
        proposals = self.list_due_proposals()
        if not proposals:
            return self.poll_prolific()
        propose_order = self.generator.choice(proposals)
        requested_ids = set(self.prolific.messages_sent)
        with contextlib.suppress(InputError):
            for order in [propose_order() for _ in range(self.generator.choice([1, 1, 1, 2]))]:
                self.confirm_order(order)
        for submission_id in sorted(self.prolific.messages_sent.keys() - requested_ids):
            self.raters.append(self.iterate_return_steps(self.prolific.submissions[submission_id]))
        return None

    def is_finished(self) -> bool:
        """Return whether nothing awaits review on Prolific and, after a sync, the pages recommend nothing."""
        if "AWAITING REVIEW" in self.prolific.get_submission_statuses(self.remote_id) or self.list_due_proposals():
            return False
        state = sync_study(self.get_study())
        is_settled = state.has_stable_status and not OrderItem.objects.filter(state__in=OrderItem.OPEN_STATES).exists()
        return is_settled and not compute_shortfall(state).raters and not self.list_due_proposals()

    def check_outcome(self) -> None:
        study = self.get_study()
        violations = self.result.violations
        submissions = self.prolific.submissions
        payment_counts: Counter[str] = Counter()
        for submission_id, rewards in self.prolific.rewards_paid.items():
            payment_counts[submissions[submission_id]["participant"]] += len(rewards)
        included_raters = study.participants.filter(inclusion=Participant.Inclusion.INCLUDED)
        included_ids = set(included_raters.values_list("identifier", flat=True))
        for participant_id, behaviour in self.behaviours_by_participant.items():
            expected_count = int(behaviour in PAYABLE_BEHAVIOURS)
            if payment_counts[participant_id] != expected_count:
                violations.append(f"A rater who {behaviour} was paid {payment_counts[participant_id]} times.")
            if (participant_id in included_ids) != bool(expected_count):
                violations.append(f"A rater who {behaviour} is {'not ' * expected_count}counted.")
        if sum(len(submission["bonus_payments"]) for submission in submissions.values()) != 1:
            violations.append("The bonus was not paid exactly once.")
        trials = study.trials.filter(participant__in=included_raters, revision__isnull=False, skip="")
        rating_counts = Counter(trials.values_list("image", flat=True))
        if len(rating_counts) < IMAGE_COUNT or min(rating_counts.values()) < study.raters_per_image:
            violations.append(f"The images have {sorted(rating_counts.values())} ratings.")
        if study.state != Study.State.CLOSED:
            violations.append(f"The study is {study.state} at the end.")
        self.result.counts["raters needed"] += study.raters_per_image * IMAGE_COUNT // IMAGES_PER_RATER
        self.result.counts["raters paid"] += payment_counts.total()
