"""The progress value that long operations report."""

from collections.abc import Callable
from typing import NamedTuple


class Progress(NamedTuple):
    """`done` of `total` units of the stage that `text` describes.

    A job handler must store its completed work before it yields one.
    """

    done: int
    total: int
    text: str
    # Whether a new call of the handler would resume from this point instead of starting over.
    resumable: bool = True


type ProgressCallback = Callable[[Progress], None]
