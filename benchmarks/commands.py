"""Wall time and peak memory of one faceaudit command."""

import os
import resource
import subprocess
import tempfile
import time
from functools import partial
from typing import NamedTuple

from tests.support.installation import Installation


class CommandTiming(NamedTuple):
    seconds: float
    peak_megabytes: float
    # The last line of output if the command failed, else "".
    error: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_megabytes:.0f} MB. {self.error}".strip()


def time_command(installation: Installation, *arguments: object, max_bytes: int | None = None) -> CommandTiming:
    """Run a command in a new process, whose data segment is limited to `max_bytes` if that is set."""
    set_memory_limit = None
    if max_bytes is not None:
        set_memory_limit = partial(resource.setrlimit, resource.RLIMIT_DATA, (max_bytes, max_bytes))
    start_time = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            installation.build_command(*arguments),
            env=installation.environment,
            stdout=output,
            stderr=output,
            preexec_fn=set_memory_limit,
        )
        _, exit_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        output.seek(0)
        error = output.read().splitlines()[-1] if exit_status else ""
    return CommandTiming(seconds, usage.ru_maxrss / 1000, error)
