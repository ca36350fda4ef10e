"""Mutation fuzzing of every file reader: `python -m tests.fuzzing --seconds 240`.

Each target runs in its own process under a 1 GB data limit. A case passes if the reader accepts the file or raises
`InputError`. Any other exception, a timeout or a crash fails it, and its file is saved.
"""

import argparse
import contextlib
import itertools
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import django

MEMORY_LIMIT_BYTES = 10**9
CASE_TIMEOUT_SECONDS = 120


def parse_arguments(target_names):
    parser = argparse.ArgumentParser(prog="python -m tests.fuzzing", description=__doc__)
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--seconds", type=float, help="the total duration, divided evenly among the targets")
    length.add_argument("--cases", type=int, help="the case count of the fastest targets; slower ones run a fraction")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target", action="append", choices=target_names, help="repeatable; default: all")
    parser.add_argument("--output-directory", type=Path, help="for the files of failed cases; default: a temporary one")
    return parser.parse_args()


@contextlib.contextmanager
def limit_memory():
    """Limit the whole process's data, and that of its children, to `MEMORY_LIMIT_BYTES` inside the context."""
    previous_limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, previous_limits)


def run_target(name, build_target, arguments, duration_seconds):
    """Fuzz one target in this process, print its counts, and exit with 1 if a case failed."""
    from faceaudit.exceptions import InputError
    from tests.fuzzing.mutations import mutate_file

    warnings.simplefilter("ignore")
    with limit_memory():
        target = build_target()
    counts, failure_locations = Counter(), set()
    deadline = time.monotonic() + duration_seconds
    for index in range(arguments.cases // target.relative_cost) if arguments.cases else itertools.count():
        if time.monotonic() > deadline:
            break
        generator = random.Random(f"{arguments.seed} {name} {index}")
        sample_name = generator.choice(sorted(target.samples))
        # Written first, so that the file remains if the case crashes this process.
        path = arguments.output_directory / f"{name}-{arguments.seed}-{index}-{sample_name}"
        path.write_bytes(mutate_file(target.samples[sample_name], generator, target.update_members))
        signal.alarm(CASE_TIMEOUT_SECONDS)
        try:
            with limit_memory():
                target.read(path, sample_name)
            counts["accepted"] += 1
        except InputError:
            counts["rejected"] += 1
        except Exception as error:
            counts["failed"] += 1
            location = tuple((frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__))
            if location not in failure_locations:
                failure_locations.add(location)
                print(f"{path}:\n{traceback.format_exc()}", file=sys.stderr)
                continue
        path.unlink()
    outcomes = ", ".join(f"{counts[key]} {key}" for key in ("accepted", "rejected", "failed"))
    usages = [resource.getrusage(process) for process in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    cpu_seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    print(f"{name}: {counts.total()} cases, {outcomes}; {cpu_seconds:.0f} CPU-s", flush=True)
    sys.exit(bool(counts["failed"]))


def main():
    os.environ.pop("TEST_ON_SERVERS", None)
    # Each thread's stack and BLAS buffer counts towards the data limit.
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    django.setup()
    from django.db import connection

    from faceaudit.management.base import initialize_installation
    from tests.fuzzing.targets import TARGET_BUILDERS

    arguments = parse_arguments(list(TARGET_BUILDERS))
    output_directory = arguments.output_directory or Path(tempfile.mkdtemp(prefix="faceaudit-fuzzing-"))
    output_directory.mkdir(parents=True, exist_ok=True)
    arguments.output_directory = output_directory
    initialize_installation()
    connection.close()
    names = [name for name in TARGET_BUILDERS if name in (arguments.target or TARGET_BUILDERS)]
    duration_seconds = (arguments.seconds or float("inf")) / len(names)
    failed_names = []
    for name in names:
        process = multiprocessing.get_context("fork").Process(
            target=run_target, args=(name, TARGET_BUILDERS[name], arguments, duration_seconds)
        )
        process.start()
        process.join()
        if process.exitcode:
            failed_names.append(f"{name} (exit code {process.exitcode})")
    if failed_names:
        sys.exit(f"Failed: {', '.join(failed_names)}. The files are in {output_directory}.")
    with contextlib.suppress(OSError):
        output_directory.rmdir()


if __name__ == "__main__":
    main()
