"""Sharing pure Python work with a forked child, which needs no imports and no copies of its inputs."""

import gc
import mmap
import multiprocessing
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from faceaudit.lib.concurrency import CPU_COUNT

# Once the parent has no call left, it waits this long for the child's last.
CHILD_TIMEOUT_SECONDS = 60


def call_in_two_processes[Result](
    parent_calls: Sequence[Callable[[], Result]], shared_calls: Sequence[Callable[[], Result]]
) -> list[Result]:
    """Return the results of `parent_calls`, followed by those of `shared_calls`, some of which a child process makes.

    `shared_calls` must use no connection, and have no effect but their result. The parent repeats the child's if it
    fails, or hangs on a lock that another thread held at the fork. Only Linux can fork safely after loading libraries.
    """
    calls = [*parent_calls, *shared_calls]
    if len(shared_calls) < 2 or CPU_COUNT < 2 or sys.platform != "linux" or multiprocessing.current_process().daemon:
        return [call() for call in calls]
    # The parent works from the front and the child from the back, until they meet. A call that both make does no harm.
    is_started = mmap.mmap(-1, len(calls))

    def make_calls(indices: Iterable[int]) -> dict[int, Result]:
        results = {}
        for index in indices:
            if is_started[index]:
                break
            is_started[index] = True
            results[index] = calls[index]()
        return results

    def run_child(sender: Connection) -> None:
        # A collection could finalise the parent's garbage, such as a connection or a temporary directory.
        gc.freeze()
        # With no reader left, sending fails, so the child exits if the parent is killed.
        receiver.close()
        # The parent repeats the calls, and so raises the error itself.
        with suppress(Exception, KeyboardInterrupt):
            sender.send(make_calls(reversed(range(len(parent_calls), len(calls)))))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=run_child, args=(sender,), daemon=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    sender.close()
    try:
        results = make_calls(range(len(calls)))
        if len(results) < len(calls) and receiver.poll(CHILD_TIMEOUT_SECONDS):
            with suppress(EOFError, OSError):
                results |= receiver.recv()
    finally:
        child.kill()
        child.join()
        receiver.close()
    return [results[index] if index in results else call() for index, call in enumerate(calls)]
