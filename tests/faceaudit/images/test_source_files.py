"""Tests of listing and reading the files of a corrupt ZIP archive."""

import io
import zipfile

import pytest

from faceaudit.exceptions import InputError
from faceaudit.images.source_files import list_zip_files
from tests.fuzzing.mutations import write_zip
from tests.support.helpers import build_zip


@pytest.mark.parametrize(
    ("old_bytes", "new_bytes"),
    [(b"PK\1\2\x14\3\x14", b"PK\1\2\x14\3\xff"), ("ë".encode(), b"\xff\xff")],
    ids=["unknown version", "name is not UTF-8"],
)
def test_list_zip_files_with_corrupt_directory_raises_input_error(old_bytes, new_bytes):
    data = build_zip({"Zoë.png": b"content"}).replace(old_bytes, new_bytes)
    with pytest.raises(InputError, match="truncated or damaged"):
        list_zip_files(io.BytesIO(data), "faces.zip")


@pytest.mark.parametrize("compression", [zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD, zipfile.ZIP_BZIP2])
def test_source_file_read_with_corrupt_stream_fails_only_that_file(compression):
    data = bytearray(write_zip({"a.png": bytes(range(256)), "b.png": b"content"}, compression))
    stream_offset = data.index(b"a.png") + len("a.png")
    data[stream_offset + 3 : stream_offset + 13] = b"\0" + b"\xff" * 9
    corrupt_file, valid_file = list_zip_files(io.BytesIO(data), "faces.zip")
    with pytest.raises(InputError, match="cannot be read"):
        corrupt_file.read()
    assert valid_file.read() == b"content"
