"""HTTP downloads with progress reporting and a size limit."""

from collections.abc import Iterator
from typing import IO

import httpx

from faceaudit.exceptions import InputError
from faceaudit.lib.progress import Progress

MEGABYTE = 10**6
TIMEOUT_SECONDS = 30


def download_file(
    url: str, file: IO[bytes], display_name: str, max_bytes: int, manual_instruction: str
) -> Iterator[Progress]:
    """Write the body of `url` to `file`, yielding progress in megabytes, and then rewind `file`.

    A failure, or a body of more than `max_bytes`, raises `InputError`. Its message ends with "download URL yourself
    and `manual_instruction`."
    """
    progress_text = f"Downloading {display_name} (MB)"
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=TIMEOUT_SECONDS) as response:
            if response.is_error:
                raise httpx.HTTPError(f"HTTP status {response.status_code}")
            content_length = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_bytes(MEGABYTE):
                file.write(chunk)
                byte_count = file.tell()
                if byte_count > max_bytes:
                    raise httpx.HTTPError(f"the file exceeds the limit of {max_bytes:,} bytes")
                total_bytes = max(content_length, byte_count)
                yield Progress(byte_count // MEGABYTE, total_bytes // MEGABYTE, progress_text, resumable=False)
    except httpx.HTTPError as error:
        raise InputError(
            f"{display_name} could not be downloaded ({error}). "
            f"Try again, or download {url} yourself and {manual_instruction}."
        ) from None
    file.seek(0)
