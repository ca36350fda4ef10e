"""A Celery worker process: `python -m faceaudit.server.worker QUEUE`."""

import os
import sys

from faceaudit.celery import app
from faceaudit.lib.garbage_collection import tune_garbage_collector
from faceaudit.server.host import get_process_name
from faceaudit.server.parent_watchdog import exit_with_parent

if __name__ == "__main__":
    exit_with_parent()
    tune_garbage_collector()
    # Raters are paid for their time, so the web server gets CPU priority over jobs.
    os.nice(10)
    # Django's system checks import every view, which would dominate a worker's start-up time and memory.
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    app.start(
        [
            "--quiet",
            "worker",
            f"--queues={sys.argv[1]}",
            f"--hostname={get_process_name()}",
            # One process without forking: PyTorch and nutpie are multithreaded, and CUDA is not fork-safe.
            "--pool=solo",
            "--concurrency=1",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )
