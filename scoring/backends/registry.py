"""The backend of each task. Backends are imported on use, so that the web process can import this module."""

from collections.abc import Callable

from faceaudit.exceptions import InputError
from faceaudit.images.processing.cropping import SCORING_FRAMINGS, WHOLE_IMAGE
from scoring.backends.base import ModelSource, SampleLoader, ScorerBackend, Task
from scoring.backends.options import ScoringOptions
from scoring.backends.stylegan import catalogue

FLOAT32 = "float32"

# Returns the bytes that are stored under a name.
StorageReader = Callable[[str], bytes]


def get_default_framing(task: Task, model_name: str) -> str:
    return catalogue.get_default_framing(model_name) if task == Task.DISCRIMINATOR else WHOLE_IMAGE


def accepts_whole_images(task: Task) -> bool:
    return task != Task.DISCRIMINATOR


def resolve_framing(task: Task, model_name: str, framing: str | None) -> str:
    """Return `framing` if the model can use it, or the model's default if it is empty."""
    if framing and framing not in SCORING_FRAMINGS:
        raise InputError(f"The framing is “{framing}”, not one of {', '.join(SCORING_FRAMINGS)}.")
    if framing == WHOLE_IMAGE and not accepts_whole_images(task):
        raise InputError(f"{model_name} takes only square crops, so it cannot use the framing “{WHOLE_IMAGE}”.")
    return framing or get_default_framing(task, model_name)


def choose_precision(
    source: ModelSource, options: ScoringOptions, read_stored: StorageReader, load_sample: SampleLoader
) -> str:
    """Return the fastest precision that leaves the scores of a sample practically unchanged on this device."""
    if source.task != Task.DISCRIMINATOR:
        return FLOAT32
    from scoring.backends.stylegan.backend import choose_discriminator_precision

    return choose_discriminator_precision(lambda: read_stored(source.location), options.input_range, load_sample)


def create_backend(
    source: ModelSource, options: ScoringOptions, precision: str, read_stored: StorageReader
) -> ScorerBackend:
    if source.task == Task.DISCRIMINATOR:
        from scoring.backends.stylegan.backend import StyleGanBackend

        return StyleGanBackend(source, lambda: read_stored(source.location), options.input_range, precision)
    if source.task == Task.FUNCTION:
        from scoring.backends.python_callable import FunctionBackend

        return FunctionBackend(source)
    from scoring.backends.huggingface.backends import BACKEND_CLASSES

    return BACKEND_CLASSES[source.task](source, options)
