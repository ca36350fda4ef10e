"""The `images` argument of `faceaudit.score_images`, as labelled sources that are decoded on demand."""

import hashlib
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from PIL import Image

from faceaudit.exceptions import InputError
from faceaudit.images.processing.decoding import decode_image, normalize_image
from faceaudit.images.source_files import SourceFile, open_source_files
from faceaudit.lib.text import format_truncated_list
from workflow.python_api.arguments import PathArgument

type ImageArgument = PathArgument | Image.Image
type ImagesArgument = PathArgument | Iterable[ImageArgument] | Mapping[Hashable, ImageArgument] | pd.Series


class ImageSource(NamedTuple):
    # Its label in the result's index.
    label: Hashable
    content: SourceFile | Path | Image.Image

    @property
    def name(self) -> str:
        """Its name in messages."""
        return str(self.content if isinstance(self.content, Path) else self.label)

    @property
    def is_optional(self) -> bool:
        """Whether it was only found in a directory or an archive, which may also hold files that are no images."""
        return isinstance(self.content, SourceFile)

    def detach(self) -> ImageSource:
        """Return a source that another thread may decode, without changing the caller's image."""
        return self._replace(content=self.content.copy()) if isinstance(self.content, Image.Image) else self

    def decode(self) -> tuple[Image.Image, bytes]:
        """Return the upright sRGB image, and a digest that is equal for exact copies. Raises `InputError`."""
        if isinstance(self.content, Image.Image):
            image = normalize_image(self.content)
            return image, hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()
        try:
            data = self.content.read_bytes() if isinstance(self.content, Path) else self.content.read()
        except OSError as error:
            raise InputError(error.strerror) from None
        return decode_image(data), hashlib.sha256(data).digest()


@contextmanager
def open_image_sources(images: ImagesArgument) -> Iterator[list[ImageSource]]:
    if isinstance(images, str | os.PathLike):
        with open_source_files(Path(images).expanduser(), skip_exports=False) as files:
            yield [ImageSource(file.path, file) for file in files]
    else:
        yield _list_sources(images)


def _list_sources(images: Iterable[ImageArgument] | Mapping[Hashable, ImageArgument] | pd.Series) -> list[ImageSource]:
    if isinstance(images, pd.DataFrame) or not isinstance(images, Iterable):
        raise TypeError(f"images must be a directory, or several paths or PIL images, not {type(images).__name__}.")
    if isinstance(images, Mapping | pd.Series):
        items = list(images.items())
    else:
        items = [(_get_default_label(index, image), image) for index, image in enumerate(images)]
    if not items:
        raise InputError("images is empty.")
    labels = pd.Index([label for label, _ in items])
    if labels.has_duplicates:
        raise InputError(f"images has more than one {format_truncated_list(labels[labels.duplicated()].unique())}.")
    sources = []
    for label, image in items:
        if isinstance(image, Image.Image):
            sources.append(ImageSource(label, image))
        elif not isinstance(image, str | os.PathLike):
            raise TypeError(f"Image {label} must be a path or a PIL image, not {type(image).__name__}.")
        elif not (path := Path(image).expanduser()).is_file():
            raise InputError(f"{path} in images is not a file.")
        else:
            sources.append(ImageSource(label, path))
    return sources


def _get_default_label(index: int, image: object) -> Hashable:
    return os.fspath(image) if isinstance(image, str | os.PathLike) else index
