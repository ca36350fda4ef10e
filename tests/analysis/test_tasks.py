from types import SimpleNamespace

import pytest
from celery import signals

from analysis.stats.bayesian import compilation
from faceaudit.celery import app


@pytest.mark.parametrize(("queue", "expected_models"), [("analysis", ["colour", "ratings"]), ("default", [])])
def test_worker_ready_compiles_regressions_only_on_report_queue(queue, expected_models, monkeypatch):
    models = []
    monkeypatch.setattr(compilation, "start_compiling", models.extend)
    monkeypatch.setenv("CELERY_SKIP_CHECKS", "1")
    # A worker does this at start-up.
    app.loader.import_default_modules()
    queues = SimpleNamespace(consume_from={queue: None})
    consumer = type("Consumer", (), {"app": SimpleNamespace(amqp=SimpleNamespace(queues=queues))})
    signals.worker_ready.send(sender=consumer)
    assert models == expected_models
