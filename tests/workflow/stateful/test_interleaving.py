"""Interleaves imports, scoring, reports, cancellations, deletions, worker crashes and the scheduler's sweep.

The captured output of a failure lists every step. `FUZZ_SEED` repeats it.
"""

import logging
import math

import pytest
from django.contrib.auth.models import User
from django.core.cache import cache

from faceaudit.celery import app as celery_app
from faceaudit.jobs import runner
from tests.support.api import create_api_client
from tests.support.fuzzing import FUZZ_SCALE, FUZZ_SEED
from tests.support.stub_pipeline import install_stub_pipeline
from tests.workflow.stateful.machine import StateMachine
from tests.workflow.stateful.tasks import install_preemption_points

STEP_COUNT = 200


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("seed", range(FUZZ_SEED, FUZZ_SEED + FUZZ_SCALE))
def test_interleaved_operations_cause_no_server_error_orphan_or_lost_row(seed, monkeypatch, settings, caplog):
    install_stub_pipeline(monkeypatch, settings)
    install_preemption_points(monkeypatch)
    # The machine's workers poll the database, so that no broker is needed.
    monkeypatch.setattr(celery_app, "send_task", lambda *arguments, **options: None)
    # These depend on the clock, which would make a seed unrepeatable.
    monkeypatch.setattr(runner, "PROGRESS_INTERVAL_SECONDS", math.inf)
    monkeypatch.setattr(runner, "CHUNK_SECONDS", math.inf)
    cache.clear()
    machine = StateMachine(seed, create_api_client(User.objects.create_user("researcher", is_staff=True)))

    def check_log():
        problems = [r for r in caplog.records if r.levelno >= logging.ERROR or r.name == "faceaudit.jobs.scheduler"]
        assert not problems, "\n".join(map(logging.Formatter().format, problems))

    try:
        for _ in range(STEP_COUNT):
            machine.run_random_action()
            check_log()
        machine.drain_and_check()
        check_log()
    finally:
        machine.kill_all_tasks()
    print(dict(machine.action_counts))
