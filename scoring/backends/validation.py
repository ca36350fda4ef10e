"""Running a backend so that a failure names its image and loses no earlier result."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from faceaudit.exceptions import InputError
from faceaudit.lib.text import format_count, format_truncated_list
from scoring.backends.base import BatchScores


class InvalidScoresError(ValueError):
    def __init__(self, message: str, image_index: int | None = None) -> None:
        super().__init__(message)
        self.image_index = image_index


def convert_to_rows(scores: BatchScores, keys: Sequence[str], image_count: int) -> list[list[float]]:
    """Return each image's values in the order of `keys`. Raise unless each has one finite value for every key."""
    if set(scores) != set(keys):
        raise InvalidScoresError(
            f"it returned the outcomes {format_truncated_list(scores)}, but earlier {format_truncated_list(keys)}"
        )
    for key in keys:
        suffix = f" for “{key}”" if len(keys) > 1 else ""
        if len(scores[key]) != image_count:
            value_count = format_count(len(scores[key]), "value")
            raise InvalidScoresError(f"it returned {value_count}{suffix} for {format_count(image_count, 'image')}")
        for index, value in enumerate(scores[key]):
            if not math.isfinite(value):
                raise InvalidScoresError(f"it returned {value}{suffix}, which is not a finite number", index)
    return [list(row) for row in zip(*(scores[key] for key in keys), strict=True)]


def run_isolating_errors[Result](
    run_batch: Callable[[Sequence[Any]], Sequence[Result]],
    inputs: Sequence[Any],
    names: Sequence[str],
    model_name: str,
    advice: str = "The images scored so far are stored.",
) -> Iterator[Result]:
    """Yield the result for each of `inputs`, in order, up to the first that fails.

    A batch that raises is run again one input at a time, so that the `InputError` names the right one of `names`.
    Its message ends with `advice`.
    """
    try:
        results = run_batch(inputs)
    except Exception as error:
        batch_error = error
    else:
        yield from results
        return
    if len(inputs) > 1:
        # These results are not used if every input passes alone, since the model then mishandles batches.
        results = []
        try:
            for model_input, name in zip(inputs, names, strict=True):
                results.extend(run_isolating_errors(run_batch, [model_input], [name], model_name, advice))
        except InputError:
            yield from results
            raise
    cause = f"{type(batch_error).__name__}: {batch_error}"
    if isinstance(batch_error, InvalidScoresError):
        cause = str(batch_error)
        if batch_error.image_index is not None:
            names = [names[batch_error.image_index]]
    raise InputError(
        f"{model_name} failed on {format_truncated_list(names, 3)}: {cause.rstrip('.')}. {advice}".rstrip()
    ) from batch_error
