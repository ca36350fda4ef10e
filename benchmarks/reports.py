"""A default report with both regressions, from a table: python -m benchmarks reports [command worker cold large]"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from annotation.questions import SCALE_KEYS
from benchmarks.commands import CommandTiming, time_command
from benchmarks.inputs import simulate_table
from benchmarks.parts import select_parts
from scoring.measures.colour import CHANNELS
from tests.support.installation import Installation, wait_until

LEVELS = {"race": ["white", "black", "asian"], "gender": ["man", "woman"], "hair_category": ["short", "long"]}
# Queues a report on the inputs of the first, and prints the seconds until a worker has finished it.
WORKER_REPORT_SCRIPT = """
import time
from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.services.reports import request_report

first = Report.objects.earliest("pk")
start_time = time.perf_counter()
job = request_report(first.scoring, first.table, None, AnalysisOptions()).job
while job.state in job.ACTIVE_STATES:
    time.sleep(0.1)
    job.refresh_from_db()
assert job.state == job.State.DONE, job.error
print(time.perf_counter() - start_time)
"""


def write_table(path: Path, row_count: int, generator: np.random.Generator) -> Path:
    table = simulate_table(row_count)
    table[list(CHANNELS)] = table[list(CHANNELS)].clip(0, 255)
    table[SCALE_KEYS] = table[SCALE_KEYS].clip(1, 7)
    for key, levels in LEVELS.items():
        table[key] = generator.choice(levels, row_count)
    table.to_csv(path, index_label="image")
    return path


def time_audit(installation: Installation, directory: Path, row_count: int) -> CommandTiming:
    table_path = write_table(directory / "table.csv", row_count, np.random.default_rng())
    return time_command(installation, "audit", "--table", table_path, "--out", directory / "out")


def wait_until_idle(process_id: int) -> None:
    """Return once the process has used no whole second of CPU time for four seconds."""

    def is_idle() -> bool:
        command = ["ps", "-o", "time=", "-p", str(process_id)]
        cpu_time = subprocess.check_output(command, text=True).partition(".")[0]
        time.sleep(4)
        return subprocess.check_output(command, text=True).partition(".")[0] == cpu_time

    wait_until(is_idle, timeout=300)


def time_warm_command(installation: Installation, directory: Path) -> None:
    print(f"1,000 images by command: {time_audit(installation, directory, 1000)}")


def time_worker(installation: Installation, directory: Path) -> None:
    with Installation(installation.home) as server:
        server.serve("analysis")
        wait_until_idle(*server.list_process_ids("faceaudit.server.worker analysis"))
        for label in ("first", "second"):
            seconds = float(installation.run("shell", "--command", WORKER_REPORT_SCRIPT).stdout.split()[-1])
            print(f"1,000 images as a warm worker's {label} report: {seconds:.1f} s")


def time_cold_command(installation: Installation, directory: Path) -> None:
    """Use empty caches, as on a new machine."""
    caches = {"PYTENSOR_FLAGS": f"base_compiledir={directory / 'pytensor'}", "MPLCONFIGDIR": str(directory / "mpl")}
    timing = time_audit(Installation(installation.home, **caches), directory, 1000)
    print(f"1,000 images by command, with cold caches: {timing}")


def time_large_command(installation: Installation, directory: Path) -> None:
    print(f"70,000 images by command: {time_audit(installation, directory, 70_000)}")


PARTS = {"command": time_warm_command, "worker": time_worker, "cold": time_cold_command, "large": time_large_command}


def main(part_names: list[str]) -> None:
    parts = select_parts(PARTS, part_names)
    with tempfile.TemporaryDirectory() as name, Installation(Path(name, "home")) as installation:
        directory = Path(name)
        # This also fills the caches on disk, if they are empty.
        print(f"1,000 images by command, creating the database: {time_audit(installation, directory, 1000)}")
        for run_part in parts.values():
            run_part(installation, directory)
