"""Converts a workbook, or a Parquet, SPSS or Stata file, to CSV files in a child process.

Their readers are native code that may abort its process if a file is corrupt or an allocation fails. In a child
process with a memory limit, such a file cannot terminate a web worker.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import faceaudit
from faceaudit.exceptions import InputError
from faceaudit.tables.converters.limits import REJECTED_EXIT_CODE

CONVERSION_TIMEOUT_SECONDS = 300
ZIP_SIGNATURE = b"PK\3\4"
# Each format's first bytes. .xlsx and .ods are ZIP archives, and .xls is an OLE compound file.
SIGNATURE_PATTERNS = {
    "workbook": re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0"),
    "Parquet": re.compile(rb"PAR1[\x00-\x1f]"),
    "SPSS": re.compile(rb"\$FL[23]"),
    # Before Stata 13: the format's version, the byte order and the file type.
    "Stata": re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
}
# Thread pools and allocator arenas would count towards the child's memory limit.
CHILD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}


def detect_binary_format(data: bytes) -> str:
    """Return the key of `SIGNATURE_PATTERNS` that `data` starts with, or ""."""
    return next((name for name, pattern in SIGNATURE_PATTERNS.items() if pattern.match(data)), "")


@contextmanager
def convert_to_csv(file_name: str, data: bytes, format_name: str) -> Iterator[list[tuple[Path, dict[str, Any]]]]:
    """Yield a temporary UTF-8 CSV file for each sheet of `data`, in order, with the fields of its `RowSource`.

    Raises `InputError` if the file is corrupt or exceeds a limit.
    """
    search_path = os.pathsep.join(filter(None, [str(Path(faceaudit.__file__).parents[1]), os.getenv("PYTHONPATH")]))
    with tempfile.TemporaryDirectory(prefix="faceaudit-table-") as output_directory:
        # -P keeps the working directory off `sys.path`.
        command = [sys.executable, "-P", "-m", "faceaudit.tables.converters", format_name, output_directory]
        environment = os.environ | CHILD_ENVIRONMENT | {"PYTHONPATH": search_path}
        try:
            process = subprocess.run(
                command, input=data, capture_output=True, timeout=CONVERSION_TIMEOUT_SECONDS, env=environment
            )
        except subprocess.TimeoutExpired:
            raise InputError(
                f"{file_name} was not read within the timeout of {CONVERSION_TIMEOUT_SECONDS} s. Save it as CSV."
            ) from None
        if process.returncode:
            raise InputError(f"{file_name} {_describe_failure(process, format_name)}")
        yield [
            (Path(output_directory, f"{index}.csv"), properties)
            for index, properties in enumerate(json.loads(process.stdout))
        ]


def _describe_failure(process: subprocess.CompletedProcess[bytes], format_name: str) -> str:
    if process.returncode == REJECTED_EXIT_CODE and process.stdout:
        return process.stdout.decode()
    # Rust aborts when an allocation fails, and the kernel's out-of-memory killer sends SIGKILL.
    is_out_of_memory = process.returncode in (REJECTED_EXIT_CODE, -signal.SIGABRT, -signal.SIGKILL)
    if format_name != "workbook":
        cause = "it is damaged, or exceeds the memory limit for its size" if is_out_of_memory else "it is damaged"
        return f"cannot be read as {format_name}: {cause}. Save it again, or as CSV."
    if is_out_of_memory:
        return (
            "exceeds the memory limit for a workbook of its size: it is damaged, or has a cell far outside the table. "
            "Delete the cells outside the table, or save it as CSV."
        )
    return "is not an Excel workbook that can be read: it is damaged, or in another format. Save it as CSV."
