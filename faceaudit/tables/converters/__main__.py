"""The child process of `convert_to_csv`: `python -m faceaudit.tables.converters FORMAT OUTPUT_DIRECTORY < FILE`.

It writes INDEX.csv for each sheet, and prints a JSON list of their properties. It imports only the format's own
library, so it starts quickly.
"""

import json
import sys
from pathlib import Path
from typing import Any

from faceaudit.tables.converters.limits import REJECTED_EXIT_CODE, FileRejectedError


def convert_file(format_name: str, data: bytes, output_directory: Path) -> list[dict[str, Any]]:
    if format_name == "workbook":
        from faceaudit.tables.converters.workbook import write_sheets

        return write_sheets(data, output_directory)
    if format_name == "Parquet":
        from faceaudit.tables.converters.parquet import write_parquet_rows

        return [write_parquet_rows(data, output_directory / "0.csv")]
    from faceaudit.tables.converters.readstat import write_readstat_rows

    return [write_readstat_rows(format_name, data, output_directory / "0.csv")]


def main() -> None:
    try:
        print(json.dumps(convert_file(sys.argv[1], sys.stdin.buffer.read(), Path(sys.argv[2]))))
    except FileRejectedError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(REJECTED_EXIT_CODE)
    except MemoryError:
        sys.exit(REJECTED_EXIT_CODE)


if __name__ == "__main__":
    main()
