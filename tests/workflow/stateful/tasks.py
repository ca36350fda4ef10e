"""Deterministic interleaving of code that normally runs in separate processes.

Each `Task` has its own thread and database connection, and only one thread runs at a time. A task can be suspended
at a preemption point: before an SQL statement, a transaction or a storage operation, unless it is in a transaction.
"""

import functools
import threading
import traceback

from django.db import connection, transaction
from django.db.backends.utils import CursorWrapper

from faceaudit.lib import concurrency
from faceaudit.lib.storage import AtomicFileStorage

SWITCH_TIMEOUT_SECONDS = 120
APPLICATION_PACKAGES = ("faceaudit.", "annotation.", "scoring.", "analysis.", "workflow.")
PREEMPTED_METHODS = {
    CursorWrapper: ["execute"],
    transaction.Atomic: ["__enter__"],
    AtomicFileStorage: ["save", "open", "exists", "delete", "listdir"],
}

_thread_state = threading.local()


class TaskKilled(BaseException):
    pass


class Task:
    def __init__(self, function, name):
        self.name = name
        # The innermost line of the application at which the task is suspended.
        self.location = "the start"
        self.is_finished = False
        self._function = function
        self._error = None
        self._is_killed = False
        self._remaining_steps = 0
        self._stop_before_write = False
        self._resumed = threading.Semaphore(0)
        self._suspended = threading.Semaphore(0)
        threading.Thread(target=self._run_function, daemon=True).start()

    def advance(self, step_count=float("inf"), *, stop_before_write=False):
        """Run for `step_count` preemption points, by default to the end. Re-raise the function's exception."""
        self._stop_before_write = stop_before_write
        self._remaining_steps = step_count
        self._resumed.release()
        assert self._suspended.acquire(timeout=SWITCH_TIMEOUT_SECONDS), "The task waits for a suspended task's lock."
        if self._error:
            raise self._error

    def kill(self):
        """Simulate SIGKILL: not even a `finally` block can reach the database or the storage afterwards."""
        self._is_killed = True
        self.advance()

    def _handle_preemption_point(self, method_name):
        if not self._is_killed and not connection.in_atomic_block:
            self._remaining_steps -= 1
            if self._remaining_steps <= 0 or (self._stop_before_write and method_name == "save"):
                self.location = _get_application_location()
                self._suspended.release()
                self._resumed.acquire()
        if self._is_killed:
            raise TaskKilled

    def _run_function(self):
        self._resumed.acquire()
        set_preemption_handler(self._handle_preemption_point)
        try:
            self._function()
        except TaskKilled:
            pass
        except Exception as error:
            self._error = error
        finally:
            connection.close()
            self.location = "the end"
            self.is_finished = True
            self._suspended.release()


class SerialExecutor:
    """Replaces `ThreadPoolExecutor` in `map_concurrently`, so that every call runs in its task's thread."""

    def __init__(self, max_workers):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        pass

    def map(self, function, items, buffersize):
        return map(function, items)


def set_preemption_handler(handler):
    """Call `handler` with a method's name at each of this thread's preemption points. None removes it."""
    _thread_state.handler = handler


def install_preemption_points(monkeypatch):
    monkeypatch.setattr(concurrency, "ThreadPoolExecutor", SerialExecutor)
    for cls, method_names in PREEMPTED_METHODS.items():
        for name in method_names:
            monkeypatch.setattr(cls, name, _add_preemption_point(getattr(cls, name)))


def _get_application_location():
    for frame, line_number in traceback.walk_stack(None):
        module_name = frame.f_globals["__name__"]
        if module_name.startswith(APPLICATION_PACKAGES) and not module_name.startswith("faceaudit.lib."):
            return f"{module_name}:{line_number}"
    return "a library"


def _add_preemption_point(method):
    @functools.wraps(method)
    def call_method(*arguments, **options):
        if handler := getattr(_thread_state, "handler", None):
            handler(method.__name__)
        return method(*arguments, **options)

    return call_method
