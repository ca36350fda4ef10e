"""`faceaudit.score_images`."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
from PIL import Image
from tqdm import tqdm

from faceaudit.exceptions import InputError
from faceaudit.images.processing.automatic_crops import compute_automatic_crops, list_detection_warnings
from faceaudit.images.processing.cropping import (
    FACE_FRAMINGS,
    WHOLE_IMAGE,
    compute_centre_crop,
    compute_face_crop,
    compute_ffhq_crop,
    extract_stored_crop,
    get_default_padding,
)
from faceaudit.images.services import landmark_model as landmark_files
from faceaudit.lib.concurrency import CPU_COUNT, map_concurrently
from faceaudit.lib.text import format_count, format_truncated_list
from scoring.backends import registry
from scoring.backends.base import ScorerBackend
from scoring.backends.options import parse_options
from scoring.backends.python_callable import ScoringFunction
from scoring.backends.validation import convert_to_rows, run_isolating_errors
from scoring.measures.colour import measure_colour
from scoring.score_columns import format_scores
from scoring.scorer_names import format_model_scorer_name
from workflow.python_api.arguments import PathArgument, Texts, list_texts
from workflow.python_api.image_sources import ImagesArgument, ImageSource, open_image_sources
from workflow.python_api.messages import emit_warnings, translate_errors
from workflow.python_api.model_loading import PROGRESS_DELAY, ResolvedModel, resolve_model


class PreparedImage(NamedTuple):
    source: ImageSource
    digest: bytes
    # The colour measures and the crop.
    measures: dict[str, Any]
    model_input: Any


class ImageReader:
    """Decodes images on threads, and records the files of a directory that are not images."""

    def __init__(self, sources: list[ImageSource], *, progress: bool) -> None:
        self._sources, self._progress = sources, progress
        # {label: reason}
        self.skipped_files: dict[Hashable, str] = {}

    def map_images[Result](
        self, function: Callable[[ImageSource, Image.Image, bytes], Result], title: str, buffer_size: int = CPU_COUNT
    ) -> Iterator[Result]:
        """Yield `function(source, image, digest)` for each readable image, in order."""

        def process_source(source: ImageSource) -> Result | None:
            try:
                image, digest = source.decode()
            except InputError as error:
                if not source.is_optional:
                    raise InputError(f"The image {source.name} cannot be read: {error}.") from None
                self.skipped_files[source.label] = str(error)
                return None
            return function(source, image, digest)

        results = map_concurrently(process_source, map(ImageSource.detach, self._sources), buffer_size)
        bar = tqdm(results, title, len(self._sources), unit="image", delay=PROGRESS_DELAY, disable=not self._progress)
        yield from (result for result in bar if result is not None)
        if len(self.skipped_files) == len(self._sources):
            raise InputError(f"images has no usable image: {self.format_skipped_files()}.")

    def format_skipped_files(self) -> str:
        return format_truncated_list(sorted(f"{label} ({reason})" for label, reason in self.skipped_files.items()))


def score_images(
    images: ImagesArgument,
    model: PathArgument | ScoringFunction,
    *,
    prompts: Texts | Mapping[str, str] = (),
    reference_prompt: str = "",
    labels: Texts = (),
    framing: Literal["whole", "centre", "face", "ffhq", "ffhqu"] | None = None,
    input_range: Literal["trained", "bytes"] = "trained",
    landmark_model: PathArgument = landmark_files.SYSTEM_MODEL_PATH,
    progress: bool = True,
) -> pd.DataFrame:
    """Score images with a model, as the `score` command does. It stores nothing.

    Args:
        images: A directory or a ZIP file; or a list, a dict or a series of paths or PIL images.
        model: A function that takes a list of PIL images and returns a number for each, or a dict of such lists;
            "hf:ORG/NAME"; a directory in Hugging Face's format; a StyleGAN checkpoint; or "untrained-64".
        prompts: For an image-text model: {outcome name: text}, or a list of texts.
        reference_prompt: The prompt whose similarity is subtracted, or "none". Default: "a photo of a person".
        labels: For a classifier or a detector: the classes to score.
        framing: The part of each image that is scored. Default: "whole", or a discriminator's training crop.
        input_range: The range of a discriminator's input.
        landmark_model: dlib's 68-point landmark model, which the framings "face", "ffhq" and "ffhqu" need.
        progress: Whether a long step shows a progress bar.

    Returns:
        A row per image, with `score` (the first outcome), a column per named outcome, the mean colours and `scorer`.
        Its index has each image's path within the directory, its key in a dict or a series, its path in a list, or a
        PIL image's position in a list. If some images are exact copies, `duplicate_of` names the first of each.

    Raises:
        InputError: If an argument or a listed image is invalid, or if the model fails on an image.
    """
    if isinstance(prompts, Mapping):
        prompts = [f"{name}={text}" for name, text in prompts.items()]
    with translate_errors(), open_image_sources(images) as sources:
        resolved = resolve_model(model, progress=progress)
        options = parse_options(
            resolved.task,
            resolved.name,
            prompts=list_texts(prompts),
            reference_prompt=reference_prompt,
            labels=list_texts(labels),
            input_range=input_range,
        )
        framing_name = registry.resolve_framing(resolved.task, resolved.name, framing)
        backend = resolved.load_backend(options)
        reader = ImageReader(sources, progress=progress)
        faces = _detect_faces(reader, framing_name, Path(landmark_model).expanduser())
        prepare_image = partial(_prepare_image, backend, framing_name, faces["crop"].to_dict())
        prepared_images = reader.map_images(prepare_image, "Scoring", max(2 * backend.batch_size, CPU_COUNT))
        scores = _score_prepared_images(prepared_images, backend, resolved)
    if framing_name in FACE_FRAMINGS:
        scores["faces"] = faces["faces"].to_numpy()
    emit_warnings(_list_notes(reader, faces["faces"]))
    if isinstance(images, pd.Series):
        scores.index = images.index
    scorer_name = format_model_scorer_name(
        resolved.name + resolved.version_suffix, options, framing_name, get_default_padding(framing_name)
    )
    return format_scores(scores, backend.description, scorer_name)


def _detect_faces(reader: ImageReader, framing: str, landmark_path: Path) -> pd.DataFrame:
    """Return `faces` and `crop` for each readable image, or no rows if `framing` does not depend on faces."""
    if framing not in FACE_FRAMINGS:
        return pd.DataFrame(columns=["faces", "crop"])
    if not landmark_path.is_file():
        raise InputError(
            f"The framing “{framing}” needs dlib's landmark model, and {landmark_path} is not a file. Download "
            f"{landmark_files.URL}, unpack it, and pass its path as landmark_model."
        )
    from faceaudit.images.processing.face_detection import FaceDetector

    detector = FaceDetector(landmark_path)

    def describe_image(source: ImageSource, image: Image.Image, digest: bytes) -> tuple[Any, ...]:
        face = detector.detect_largest_face(image)
        if face is None:
            return source.label, *image.size, 0, "", ""
        crops = compute_face_crop(face.box), compute_ffhq_crop(face.landmarks)
        return source.label, *image.size, face.face_count, *map(str, crops)

    columns = ["image", "width", "height", "faces", "face", "ffhq"]
    rows = pd.DataFrame(reader.map_images(describe_image, "Finding faces"), columns=columns).set_index("image")
    return rows[["faces"]].assign(crop=compute_automatic_crops(rows, rows, framing))


def _prepare_image(
    backend: ScorerBackend,
    framing: str,
    face_crops: Mapping[Hashable, str],
    source: ImageSource,
    image: Image.Image,
    digest: bytes,
) -> PreparedImage:
    crop = (
        WHOLE_IMAGE if framing == WHOLE_IMAGE else face_crops.get(source.label) or str(compute_centre_crop(*image.size))
    )
    resolution = None if backend.resizes_input else backend.input_size
    pixels = extract_stored_crop(image, crop, resolution, get_default_padding(framing))
    return PreparedImage(source, digest, measure_colour(pixels) | {"crop": crop}, backend.prepare_image(pixels))


def _score_prepared_images(
    images: Iterable[PreparedImage], backend: ScorerBackend, model: ResolvedModel
) -> pd.DataFrame:
    """Return the columns of an audit table, indexed by label."""

    def score_batch(inputs: Sequence[Any]) -> list[list[float]]:
        batch_scores = backend.score_batch(inputs)
        return convert_to_rows(batch_scores, backend.description.keys, len(inputs))

    labels, measures, originals = [], [], []
    values: list[list[float]] = []
    first_labels: dict[bytes, Hashable] = {}
    for batch in batched(images, backend.batch_size):
        inputs, names = [image.model_input for image in batch], [image.source.name for image in batch]
        values += run_isolating_errors(score_batch, inputs, names, model.name, advice="")
        for image in batch:
            labels.append(image.source.label)
            measures.append(image.measures)
            originals.append(first_labels.get(image.digest))
            first_labels.setdefault(image.digest, image.source.label)
    description = backend.description
    columns = [outcome.column for outcome in description.outcomes]
    columns += [reference.column for reference in description.references]
    index = pd.Index(labels, name="image", tupleize_cols=False)
    scores = pd.DataFrame(values, index, columns)
    if "score" not in scores:
        scores.insert(0, "score", scores[columns[0]])
    scores = scores.join(pd.DataFrame(measures, index))
    if len(first_labels) < len(labels):
        scores["duplicate_of"] = pd.Series(originals, index, object)
    return scores


def _list_notes(reader: ImageReader, face_counts: pd.Series) -> list[str]:
    notes = []
    if reader.skipped_files:
        notes.append(f"Skipped {format_count(len(reader.skipped_files), 'file')}: {reader.format_skipped_files()}")
    return notes + list_detection_warnings(face_counts)
