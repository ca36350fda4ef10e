"""Files as iterators of byte chunks, so that a response can start before the file is complete."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any


class StreamBuffer(io.RawIOBase):
    """A write-only, unseekable file for libraries that write to a file object. `drain` removes what they wrote."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []
        self.position = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.position

    def write(self, data: Any) -> int:
        self.chunks.append(bytes(data))
        self.position += len(data)
        return len(data)

    def drain(self) -> bytes:
        """Return the bytes written since the previous call."""
        data = b"".join(self.chunks)
        self.chunks = []
        return data


def stream_zip(files: Iterable[tuple[str, bytes]], compression: int = zipfile.ZIP_STORED) -> Iterator[bytes]:
    """Yield a ZIP archive of the (name, content) pairs in `files`: a chunk per file, then the central directory."""
    buffer = StreamBuffer()
    with zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as archive:
        for name, content in files:
            archive.writestr(name, content)
            yield buffer.drain()
    yield buffer.drain()
