"""Warms up the Celery worker that runs reports. Celery imports this module in workers only."""

import importlib
from typing import Any

from celery import signals
from django.conf import settings


@signals.worker_ready.connect
def warm_up_report_worker(sender: Any, **kwargs: Any) -> None:
    """If the consumer `sender` takes report jobs, import their code and start compiling the regressions."""
    _, report_queue = settings.JOB_KINDS["report"]
    if not settings.WARM_UP_WORKERS or report_queue not in sender.app.amqp.queues.consume_from:
        return
    from analysis.stats.bayesian.compilation import start_compiling
    from analysis.stats.design import DEFAULT_PREDICTORS

    importlib.import_module("analysis.jobs")
    start_compiling(list(DEFAULT_PREDICTORS))
