"""The interface between a model and everything that uses its scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

# The name of a scorer's only outcome, where the user did not name it.
DEFAULT_OUTCOME = "score"
MAX_OUTCOMES = 100

# {outcome name or reference column: a value for each image}
BatchScores = Mapping[str, Sequence[float]]
# Takes an input size and a count, and returns at most that many framed images from the set.
SampleLoader = Callable[[int | None, int], list[np.ndarray]]


class Task(StrEnum):
    DISCRIMINATOR = "discriminator"
    IMAGE_TEXT = "image-text model"
    CLASSIFIER = "image classifier"
    DETECTOR = "object detector"
    FUNCTION = "Python function"


class Outcome(NamedTuple):
    """One number that a scorer gives each image. `unit` and `higher_means` are empty where they are not known."""

    name: str = DEFAULT_OUTCOME
    unit: str = ""
    # Completes "higher means ...", as in "more real".
    higher_means: str = ""

    @property
    def is_named(self) -> bool:
        return self.name != DEFAULT_OUTCOME

    @property
    def column(self) -> str:
        """Its column in an audit table. The prefix keeps a model's output from being taken for a group."""
        return f"score_{self.name}" if self.is_named else DEFAULT_OUTCOME


class Reference(NamedTuple):
    """A neutral prompt whose similarity is stored beside the outcomes. At most one was subtracted from them."""

    column: str
    prompt: str
    is_subtracted: bool


@dataclass(frozen=True)
class ScorerDescription:
    """What pages and reports say about a scorer. It is stored, so they need no backend."""

    outcomes: list[Outcome]
    references: list[Reference] = field(default_factory=list)
    # Completes "We scored the images with the model, taking ...".
    output: str = ""
    # Completes "Each image was converted to sRGB, cropped, ...".
    preprocessing: str = ""
    # If the backend keeps only a central square: its side over the framed image's shorter side.
    central_crop: float | None = None
    # For a variant: a sentence about a setting that was estimated from the images.
    note: str = ""

    @property
    def keys(self) -> list[str]:
        """The keys of `BatchScores`, in the order in which their values are stored."""
        return [outcome.name for outcome in self.outcomes] + [reference.column for reference in self.references]

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `dataclasses.asdict` wrote."""
        outcomes = [Outcome(*values) for values in stored["outcomes"]]
        references = [Reference(*values) for values in stored["references"]]
        return cls(outcomes, references, stored["output"], stored["preprocessing"], stored["central_crop"])


class ModelSource(NamedTuple):
    """A model whose files are ready to be loaded."""

    task: Task
    name: str
    # Of the weights or, for a function, of its source code.
    sha256: str
    # Where the backend finds it: a storage name, a directory or a function's reference.
    location: str


class Variant(NamedTuple):
    """A scorer that probes compare with the audited one: the same model set up otherwise, or an untrained control."""

    # Stored as the name of a probe condition.
    key: str
    label: str
    is_control: bool = False


class ScorerBackend(Protocol):
    # A digest of the weights, the preprocessing, the precision and the outcomes' definitions.
    identity: str
    # A function's outcomes are known only once it has scored a batch.
    description: ScorerDescription
    # The shorter side of the model's input, in pixels, if it is known.
    input_size: int | None
    # If false, `prepare_image` takes only squares of `input_size`.
    resizes_input: bool
    # If false, scores may depend on something that `identity` misses, such as a file that a function reads.
    has_complete_identity: bool

    @property
    def batch_size(self) -> int: ...

    @property
    def runtime(self) -> str:
        """The device and implementation that computed the last batch. They change no score."""

    def prepare_image(self, pixels: np.ndarray) -> Any:
        """Return the model's input for uint8 sRGB `pixels` of shape (height, width, 3). Threads call it at once."""

    def score_batch(self, images: Sequence[Any]) -> BatchScores:
        """Score the results of `prepare_image`. No score depends on the other images of the batch."""


@runtime_checkable
class EmbeddingBackend(Protocol):
    """A `ScorerBackend` whose outcomes follow from an image embedding, which is stored and shared between scorers."""

    encoder_identity: str

    def embed_batch(self, images: Sequence[Any]) -> np.ndarray:
        """Return float32 embeddings of shape (image, dimension)."""

    def score_embeddings(self, embeddings: np.ndarray) -> BatchScores: ...


@runtime_checkable
class VariantProvider(Protocol):
    """A `ScorerBackend` with variants for the probes."""

    def list_variants(self) -> list[Variant]: ...

    def create_variant(self, key: str, load_sample: Callable[[], list[np.ndarray]]) -> ScorerBackend:
        """`load_sample` returns images in a seeded random order, for a variant that depends on their statistics."""
