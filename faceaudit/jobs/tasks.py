"""The Celery task that runs every job, and the signal handlers that maintain a worker's heartbeat."""

from contextlib import ExitStack
from typing import Any

from celery import signals
from celery.worker import state

from faceaudit.celery import app
from faceaudit.jobs.models import Worker
from faceaudit.jobs.runner import run_heartbeat_thread, run_job_chunk

_shutdown_stack = ExitStack()


@app.task(name="faceaudit.run_job")
def run_job(job_id: int) -> None:
    run_job_chunk(job_id, should_stop=lambda: state.should_stop is not None)


@signals.celeryd_after_setup.connect
def start_heartbeat(sender: str, instance: Any, **kwargs: Any) -> None:
    """Record heartbeats for the Celery worker `instance`, whose node name is `sender`, until it shuts down."""
    queues = list(instance.app.amqp.queues.consume_from)

    def write_heartbeat() -> None:
        for queue in queues:
            Worker.record_heartbeat(sender, queue)

    write_heartbeat()
    _shutdown_stack.callback(Worker.objects.filter(name=sender).delete)
    _shutdown_stack.enter_context(run_heartbeat_thread(write_heartbeat))


@signals.worker_shutdown.connect
def stop_heartbeat(**kwargs: Any) -> None:
    _shutdown_stack.close()
