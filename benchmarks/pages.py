"""Every page and API list, at 1,000 images and at 70,000 with a million answers: python -m benchmarks pages

The rows are synthetic and are inserted directly. Only one image has a file.
"""

import os
import re
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import django
import numpy as np
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import get_resolver

from benchmarks.inputs import format_image_path, write_image_directory, write_ratings

ANSWER_COUNTS_BY_IMAGE_COUNT = {1000: 27_000, 70_000: 1_000_000}
LIMIT_MS = 300


class RequestTiming(NamedTuple):
    milliseconds: float
    query_count: int


class PageTiming(NamedTuple):
    url: str
    # Just after the ratings changed, and then with nothing changed.
    cold_ms: float
    warm_ms: float
    added_query_count: int


def create_project(image_count: int, answer_count: int, directory: Path) -> dict[str, int]:
    """Create a project with a study, scores and a report. Return their IDs by the URL segment that precedes each."""
    from analysis.options import AnalysisOptions
    from analysis.services.reports import request_report
    from annotation.importers.parser import read_ratings
    from annotation.models import Study
    from annotation.selectors.labels import LabelSettings
    from annotation.services.imports import import_ratings
    from annotation.services.studies import create_study
    from faceaudit.images.models import Image
    from faceaudit.images.services.imports import import_images_from_path
    from faceaudit.jobs.runner import run_job_inline
    from faceaudit.lib.db import insert_rows
    from faceaudit.projects.models import Project
    from scoring.models import Score
    from scoring.services import register_named_model, request_scoring

    project = Project.get_or_create_by_name(str(image_count))
    image_directory = write_image_directory(directory / "one", 1, 64)
    image_set = import_images_from_path(project, image_directory, lambda progress: None)
    scoring = request_scoring(image_set, register_named_model(project, "untrained-64"), inline=True)
    run_job_inline(scoring.job, lambda progress: None)
    scoring.refresh_from_db()

    image_rows = [(format_image_path(index), f"{index:064x}") for index in range(1, image_count)]
    insert_rows(Image, ["path", "sha256"], image_rows, image_set=image_set, width=64, height=64)
    measures = np.random.default_rng(0).random((len(image_rows), 5)) * [1, 255, 255, 255, 1]
    columns = ["image_sha256", "score", "red", "green", "blue", "luminance"]
    score_rows = [(sha256, *values) for (_, sha256), values in zip(image_rows, measures.tolist(), strict=True)]
    insert_rows(Score, columns, score_rows, scorer=scoring.scorer, crop="0,0,64")

    ratings_file = read_ratings(write_ratings(directory / "ratings.csv", answer_count, image_count), {}, {})
    source = import_ratings(image_set, ratings_file, LabelSettings(), inline=True)
    study = Study(image_set=image_set, slug=f"s{image_count}", consent="Yes?", state="closed")
    create_study(study, inline=True)
    source.trials.update(source=study)
    source.participants.update(source=study)

    report = request_report(scoring, None, study, AnalysisOptions(faces=False, skin_images=0), inline=True)
    start_time = time.perf_counter()
    run_job_inline(report.job, lambda progress: None)
    print(f"The report on {image_count:,} images: {time.perf_counter() - start_time:.0f} s")
    instances = {
        "project": project,
        "set": image_set,
        "study": study,
        "studies": study,
        "rating": study,
        "job": report.job,
        "image": image_set.images.first(),
        "rater": study.participants.first(),
        "scoring": scoring,
        "report": report,
    }
    return {segment: instance.pk for segment, instance in instances.items()}


def build_url(route: str, ids: dict[str, int]) -> str | None:
    """Return the URL of `route`, or None if it is an export or needs an argument that `ids` lacks."""
    is_export = re.search(r"export|schema|/ratings/<pk>/(?!rev)\w+/$", route.replace("/api/ratings", ""))
    if is_export or route.count("<") > 1:
        return None
    if "<" not in route:
        is_list = route.startswith(("/admin/", "/api/")) and "login" not in route
        return route if is_list else None
    match = re.search(r"/(\w+)/<pk>", route)
    if not match:
        return None
    object_id = ids.get(match[1]) or ids.get(match[1].removesuffix("s"))
    if object_id is None:
        return None
    query = "?framing=centre" if "crops" in route else ""
    return route.replace("<pk>", str(object_id)) + query


def time_request(client: Client, url: str) -> RequestTiming | None:
    """Return None for an error or a download. Waits, untimed, for the background threads that the request starts."""
    thread_count = threading.active_count()
    start_time = time.perf_counter()
    with CaptureQueriesContext(connection) as queries:
        response = client.get(url)
    milliseconds = 1000 * (time.perf_counter() - start_time)
    while threading.active_count() > thread_count:
        time.sleep(0.05)
    if response.status_code != 200 or "Content-Disposition" in response:
        return None
    return RequestTiming(milliseconds, len(queries))


def time_pages(client: Client, ids: dict[str, int], baseline_query_counts: dict[str, int]) -> list[PageTiming]:
    """Time each page twice. The first call fills `baseline_query_counts`, by route, and later ones compare with it."""
    from annotation.models import RatingSource
    from tests.support.helpers import iterate_routes

    timings = []
    for _, route in iterate_routes(get_resolver().url_patterns):
        url = build_url(route, ids)
        if url is None:
            continue
        RatingSource.objects.get(pk=ids["study"]).increment_revision()
        cold = time_request(client, url)
        warm = time_request(client, url)
        if cold and warm:
            added_query_count = warm.query_count - baseline_query_counts.setdefault(route, warm.query_count)
            timings.append(PageTiming(url, cold.milliseconds, warm.milliseconds, added_query_count))
    return timings


def print_timings(timings: list[PageTiming]) -> None:
    print(f"{len(timings)} pages and lists. The slowest, in ms: first after a rater has finished, and again")
    for timing in sorted(timings, key=lambda timing: max(timing.cold_ms, timing.warm_ms), reverse=True)[:12]:
        print(f"  {timing.cold_ms:5.0f} {timing.warm_ms:5.0f}  {timing.url}")
    slow_cold_count = sum(timing.cold_ms > LIMIT_MS for timing in timings)
    slow_warm_count = sum(timing.warm_ms > LIMIT_MS for timing in timings)
    print(f"  Over {LIMIT_MS} ms: {slow_cold_count} at first, {slow_warm_count} again")
    added_queries = {timing.url: timing.added_query_count for timing in timings if timing.added_query_count > 0}
    print("  With more queries than at the smaller size:", added_queries or "none")


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(FACEAUDIT_HOME=directory, DJANGO_SETTINGS_MODULE="faceaudit.settings")
        django.setup()
        from django.contrib.auth.models import User

        from faceaudit.management.base import initialize_installation

        initialize_installation()
        client = Client(HTTP_HOST="localhost")
        client.force_login(User.objects.get())
        baseline_query_counts: dict[str, int] = {}
        for image_count, answer_count in ANSWER_COUNTS_BY_IMAGE_COUNT.items():
            ids = create_project(image_count, answer_count, Path(directory))
            print_timings(time_pages(client, ids, baseline_query_counts))
