"""Reading ZIP archives that may be corrupt."""

import lzma
import struct
import zipfile
import zlib
from compression.zstd import ZstdError

# `BadZipFile` covers only the fields that `zipfile` validates. Any other corrupt field fails where it is used.
CORRUPT_ZIP_ERRORS = (
    zipfile.BadZipFile,
    struct.error,
    EOFError,
    # A compressed stream. bz2 raises `OSError`, and an LZMA header can request a dictionary of 4 GB.
    zlib.error,
    lzma.LZMAError,
    ZstdError,
    MemoryError,
    # An offset that is negative or too large, or a name that is not UTF-8.
    OSError,
    OverflowError,
    ValueError,
    # An unknown version or compression method, or the encryption flag.
    RuntimeError,
)


def read_zip_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Return at most `entry.file_size` bytes. `ZipFile.read` inflates up to 1 GB of an entry that understates it."""
    with archive.open(entry) as member:
        return member.read(entry.file_size)
