"""Exceptions that every package raises."""


class InputError(Exception):
    """Invalid user input. Pages, the API and commands display the message verbatim, without a traceback."""
