"""Raters against the default `serve`, with the client on the same machine: python -m benchmarks rating"""

import os
import sqlite3
import statistics
import tempfile
import threading
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.inputs import write_zip
from benchmarks.parts import select_parts
from tests.support.browser import CHROMIUM_PATH, PHONE, answer_by_keyboard, complete_consent_and_practice, open_page
from tests.support.installation import Installation
from tests.support.load_generator import LoadGenerator

COMMIT_COUNT = 2000
# Records the milliseconds from each submit event to the end of the first frame that shows the next image.
RECORD_LATENCIES_SCRIPT = """() => {
  window.latencies = [];
  addEventListener("submit", async () => {
    const startTime = performance.now();
    const previousImage = document.querySelector("#face img");
    do await new Promise(requestAnimationFrame);
    while ([previousImage, null].includes(document.querySelector("#face img")));
    setTimeout(() => latencies.push(performance.now() - startTime));
  }, true);
}"""
PAGE_BYTES_SCRIPT = "performance.getEntries().reduce((sum, entry) => sum + (entry.decodedBodySize ?? 0), 0)"


def build_rater_ids(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def format_latencies(load: LoadGenerator, *request_kinds: str) -> str:
    milliseconds = [1000 * seconds for kind in request_kinds for seconds in load.latencies[kind]]
    p95 = statistics.quantiles(milliseconds, n=20)[-1]
    return f"median {statistics.median(milliseconds):.1f} ms, p95 {p95:.1f} ms, worst {max(milliseconds):.0f} ms"


def measure_commit_rate(directory: Path) -> float:
    """Return durable SQLite commits per second on the disk of `directory`: the upper bound on answers per second."""
    database = sqlite3.connect(directory / "commits.sqlite3", isolation_level=None)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE answers (text)")
    start_time = time.perf_counter()
    for _ in range(COMMIT_COUNT):
        database.execute("INSERT INTO answers VALUES (?)", ["x" * 200])
    return COMMIT_COUNT / (time.perf_counter() - start_time)


def measure_throughput(installation: Installation, directory: Path) -> None:
    installation.create_study("throughput", directory / "faces.zip", 20, 60)
    start_time = time.perf_counter()
    load = LoadGenerator(installation.port, "throughput").run(build_rater_ids(100))
    trial_rate = len(load.acknowledged_trials) / (time.perf_counter() - start_time)
    commit_rate = measure_commit_rate(directory)
    ratio = trial_rate / commit_rate
    print(f"100 raters, no pause: {trial_rate:.0f} faces a second, {ratio:.2f} of {commit_rate:.0f} bare commits")
    print(f"  {format_latencies(load, 'image', 'answer')}; {len(load.errors)} errors")


def measure_paced_load(installation: Installation, directory: Path) -> None:
    installation.create_study("paced", directory / "faces.zip", 100, 30)
    load = LoadGenerator(installation.port, "paced").run(
        build_rater_ids(1000), think_time=10, get_start_delay=lambda rater_id: int(rater_id) / 50, max_trial_count=5
    )
    print(f"1,000 raters arriving within 20 s, a face every 10 s: {format_latencies(load, *load.latencies)}")
    print(f"  {len(load.acknowledged_trials):,} answers; {len(load.errors)} errors")


def measure_slow_connection(installation: Installation, directory: Path) -> None:
    installation.create_study("slow", directory / "faces.zip", 1, 20)
    with sync_playwright() as playwright:
        page = open_page(playwright.chromium.launch(executable_path=CHROMIUM_PATH), PHONE)
        conditions = {"offline": False, "latency": 300, "downloadThroughput": 500_000, "uploadThroughput": 100_000}
        session = page.context.new_cdp_session(page)
        session.send("Network.enable")
        session.send("Network.emulateNetworkConditions", conditions)
        page.goto(f"{installation.url}/s/slow/?PROLIFIC_PID=slow")
        page_bytes = page.evaluate(PAGE_BYTES_SCRIPT)
        complete_consent_and_practice(page)
        page.evaluate(RECORD_LATENCIES_SCRIPT)
        for trial_number in range(1, 20):
            page.wait_for_timeout(2000)
            answer_by_keyboard(page, f"Face {trial_number} of 20")
        page.wait_for_timeout(2000)
        latencies = page.evaluate("latencies")
    print(f"Next face on a 300 ms, 4 Mbit/s connection: median {statistics.median(latencies):.0f} ms")
    print(f"  worst {max(latencies):.0f} ms of {len(latencies)}; the page is {page_bytes / 1000:.0f} KB")


def measure_large_study(installation: Installation, directory: Path) -> None:
    installation.create_study("concurrent", directory / "faces.zip", 1000, 300)
    archive = write_zip(directory / "large.zip", 70_000, 64, first_index=1000)
    import_thread = threading.Thread(target=installation.create_study, args=("large", archive, 6, 50))
    import_thread.start()
    start_time = time.perf_counter()
    load = LoadGenerator(installation.port, "concurrent").run(
        build_rater_ids(100), think_time=1, should_stop=lambda: not import_thread.is_alive()
    )
    import_thread.join()
    print(f"100 raters while 70,000 images are imported ({time.perf_counter() - start_time:.0f} s):")
    latency_summary = format_latencies(load, "image", "answer")
    print(f"  {latency_summary}; {len(load.acknowledged_trials):,} answers; {len(load.errors)} errors")
    load = LoadGenerator(installation.port, "large").run(
        build_rater_ids(40), get_start_delay=lambda rater_id: int(rater_id) / 4, max_trial_count=0
    )
    print(f"Starting, with 70,000 images in the study: {format_latencies(load, 'start')}")


PARTS = {
    "throughput": measure_throughput,
    "paced": measure_paced_load,
    "slow_connection": measure_slow_connection,
    "large": measure_large_study,
}


def main(part_names: list[str]) -> None:
    parts = select_parts(PARTS, part_names)
    with tempfile.TemporaryDirectory() as directory, Installation(Path(directory, "home")) as installation:
        print(f"{os.process_cpu_count()} cores")
        write_zip(Path(directory, "faces.zip"), 300, 1024)
        installation.serve()
        for run_part in parts.values():
            run_part(installation, Path(directory))
