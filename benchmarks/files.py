"""Imports, exports and oversized inputs through their commands, with peak memory: python -m benchmarks files"""

import struct
import tempfile
import time
import zipfile
import zlib
from pathlib import Path

from benchmarks.commands import time_command
from benchmarks.inputs import generate_jpeg, write_image_directory, write_ratings
from benchmarks.parts import select_parts
from faceaudit.images.processing.decoding import decode_image
from faceaudit.lib.concurrency import map_concurrently
from tests.support.installation import Installation

DECODING_BATCH_COUNT = 100


def measure_decoding_seconds(directory: Path) -> float:
    def decode_batch(batch: list[Path]) -> None:
        for path in batch:
            decode_image(path.read_bytes())

    paths = sorted(directory.rglob("*.jpg"))
    batches = [paths[offset::DECODING_BATCH_COUNT] for offset in range(DECODING_BATCH_COUNT)]
    start_time = time.perf_counter()
    list(map_concurrently(decode_batch, batches))
    return time.perf_counter() - start_time


def time_image_imports(installation: Installation, directory: Path) -> None:
    startup = time_command(installation, "import_images", write_image_directory(directory / "one", 1, 64))
    for image_count, side_length in ((1000, 1024), (70_000, 128)):
        image_directory = write_image_directory(directory / f"faces-{side_length}", image_count, side_length)
        decoding_seconds = measure_decoding_seconds(image_directory)
        command = ["import_images", image_directory, "--project"]
        for mode, options in (("copied", []), ("in place", ["--in-place"])):
            timing = time_command(installation, *command, f"{mode} {side_length}", *options)
            ratio = (timing.seconds - startup.seconds) / decoding_seconds
            print(f"{image_count:,} images of {side_length} pixels, {mode}: {timing} {ratio:.2f} of decoding")
        (image_directory / "new.jpg").write_bytes(generate_jpeg(image_count, side_length))
        timing = time_command(installation, *command, f"copied {side_length}", "--into", image_directory.name)
        print(f"  one more added: {timing}")


def time_rating_files(installation: Installation, directory: Path) -> None:
    labels_path = directory / "labels.csv"
    for answer_count in (10_000, 1_000_000):
        ratings_path = write_ratings(directory / "ratings.csv", answer_count)
        project_options = ["--project", f"ratings {answer_count}"]
        timing = time_command(installation, "labels", ratings_path, *project_options, "--out", labels_path)
        print(f"{answer_count:,} answers. labels: {timing}")
        for extension in ("csv", "parquet", "xlsx"):
            output_path = directory / f"out.{extension}"
            timing = time_command(installation, "export", "ratings", *project_options, "--out", output_path)
            print(f"  export as {extension}: {timing}")
        timing = time_command(installation, "labels", directory / "out.xlsx", "--out", labels_path)
        print(f"  labels from that xlsx: {timing}")


def encode_png_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))


def time_oversized_inputs(installation: Installation, directory: Path) -> None:
    (directory / "huge").mkdir()
    header = encode_png_chunk(b"IHDR", struct.pack(">IIBBBBB", 40_000, 40_000, 1, 0, 0, 0, 0))
    pixels = encode_png_chunk(b"IDAT", zlib.compress(bytes(5001 * 40_000)))
    trailer = encode_png_chunk(b"IEND", b"")
    (directory / "huge" / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + trailer)
    with zipfile.ZipFile(directory / "huge.zip", "w") as archive:
        for index in range(2000):
            archive.writestr(f"{index}.png", b"")
            # The importer checks the declared size, and never reads an entry past it.
            archive.filelist[-1].file_size = 150 * 10**6
    for name in ("huge", "huge.zip"):
        print(f"{name}, with 1 GB: {time_command(installation, 'import_images', directory / name, max_bytes=10**9)}")
    print(f"--help: {time_command(installation, '--help')}")
    print(f"audit --help: {time_command(installation, 'audit', '--help')}")


PARTS = {"refusals": time_oversized_inputs, "ratings": time_rating_files, "images": time_image_imports}


def main(part_names: list[str]) -> None:
    parts = select_parts(PARTS, part_names)
    with tempfile.TemporaryDirectory() as directory, Installation(Path(directory, "home")) as installation:
        # Migrates the database, so that no timing includes that.
        installation.run("token")
        for run_part in parts.values():
            run_part(installation, Path(directory))
