"""The web server process: `python -m faceaudit.server.web HOST PORT`."""

import sys

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from faceaudit.lib.concurrency import CPU_COUNT
from faceaudit.server.parent_watchdog import exit_with_parent

if __name__ == "__main__":
    exit_with_parent()
    Granian(
        "faceaudit.wsgi:application",
        address=sys.argv[1],
        port=int(sys.argv[2]),
        interface=Interfaces.WSGI,
        workers=min(CPU_COUNT, 4),
        blocking_threads=4,
        # These limit open connections, not concurrent requests, and each rater's browser keeps several open.
        backlog=8192,
        backpressure=4096,
        websockets=False,
        respawn_failed_workers=True,
        workers_kill_timeout=3,
        log_level=LogLevels.error,
    ).serve()
