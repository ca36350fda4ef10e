"""Terminates a child process of `serve` when `serve` exits."""

import os
import signal
import sys
import threading


def exit_with_parent() -> None:
    """Start a thread that sends SIGTERM to this process when standard input reaches end of file.

    The supervisor holds the write end of that pipe, so it closes even if the supervisor is killed.
    """
    stdin_descriptor = os.dup(sys.stdin.fileno())

    def terminate_on_eof() -> None:
        os.read(stdin_descriptor, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=terminate_on_eof, daemon=True).start()
