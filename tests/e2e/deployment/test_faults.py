"""Fault injection into a real web server, scheduler and Celery workers. The tests share one installation."""

import os
import re
import resource
import signal
import threading
from contextlib import contextmanager

import httpx
import pytest
from celery import Celery
from django.db import connections

from scoring.jobs import MIN_SHARD_SIZE
from tests.settings import postgres, redis
from tests.support.installation import Installation, wait_until
from tests.support.load_generator import LoadGenerator
from tests.support.researcher_client import ResearcherClient

pytestmark = [pytest.mark.servers, pytest.mark.long_running]

IMAGE_COUNT = 30
RATER_IDS = [f"r{index}" for index in range(10)]


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    # One thread and no GPU, so that on any machine a job lasts long enough to be interrupted.
    throttling_variables = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    server_urls = {"DATABASE_URL": postgres.create_database(), "REDIS_URL": redis.get_url()}
    redis.create_client().flushdb()
    with Installation(
        tmp_path_factory.mktemp("faults") / "home", **server_urls, **throttling_variables
    ) as installation:
        installation.serve()
        yield installation


@pytest.fixture(scope="module")
def researcher(installation):
    return ResearcherClient(installation)


@pytest.fixture(scope="module")
def baseline_scores(installation, researcher):
    """The scores from a run without faults."""
    return query_scores(installation, researcher.wait_for_success(start_scoring(researcher)))


@contextmanager
def stop_temporarily(server):
    server.stop()
    try:
        yield
    finally:
        server.start()
        connections.close_all()


def start_scoring(researcher, image_count=IMAGE_COUNT):
    image_set = researcher.upload_images(image_count)
    researcher.open_study(image_set)
    return researcher.post("scorings/", image_set=image_set, model="untrained-256")


def query_scores(installation, scoring):
    joined_tables = "scoring_score s join scoring_scoring g on g.scorer_id = s.scorer_id"
    rows = installation.query(f"select score from {joined_tables} where g.id = {scoring['id']} order by image_sha256")
    return [score for (score,) in rows]


def get_worker_pid(installation, queue):
    return wait_until(lambda: installation.list_process_ids(f"faceaudit.server.worker {queue}"))[0]


def suspend_worker_during_scoring(installation, scoring):
    pid = get_worker_pid(installation, "scoring")
    wait_until(lambda: query_scores(installation, scoring))
    os.kill(pid, signal.SIGSTOP)
    assert len(query_scores(installation, scoring)) < IMAGE_COUNT
    return pid


def expire_heartbeats(installation):
    """Move each job's heartbeat into the past, instead of waiting for the heartbeat timeout."""
    installation.query("update jobs_job set heartbeat = heartbeat - interval '1 minute'")


def query_image_count(installation, upload):
    [(count,)] = installation.query(f"select count(*) from images_image where image_set_id = {upload['image_set']}")
    return count


def query_stored_answers(installation):
    return set(installation.query("select id, ms from annotation_trial where revision is not null"))


def test_scoring_after_worker_is_killed_resumes_with_same_scores(installation, researcher, baseline_scores):
    scoring = start_scoring(researcher)
    os.kill(suspend_worker_during_scoring(installation, scoring), signal.SIGKILL)
    expire_heartbeats(installation)
    assert len(baseline_scores) == IMAGE_COUNT
    assert query_scores(installation, researcher.wait_for_success(scoring)) == pytest.approx(baseline_scores, abs=1e-5)


def test_duplicate_messages_to_two_workers_score_each_image_once(installation, researcher):
    # Too few images for sharding, under which two workers may score the same image by design.
    image_count = 2 * MIN_SHARD_SIZE - 1
    # A duplicate insert stores no row, but still advances the sequence.
    insert_count_query = "select last_value + is_called::int from scoring_score_id_seq"
    with (
        Installation(installation.home, **installation.environment_overrides) as second_host,
        Celery(broker=redis.get_url(), fixups=[], set_as_current=False) as app,
    ):
        second_host.serve("scoring")
        [(initial_count,)] = installation.query(insert_count_query)
        scoring = start_scoring(researcher, image_count)

        def send_duplicate_messages():
            for _ in range(3):
                app.send_task("faceaudit.run_job", [scoring["job"]], queue="scoring")

        wait_until(lambda: query_scores(installation, scoring))
        send_duplicate_messages()
        researcher.wait_for_success(scoring)
        send_duplicate_messages()
        wait_until(lambda: not redis.create_client().llen("scoring"))
    assert len(query_scores(installation, researcher.wait_for_success(scoring))) == image_count
    assert installation.query(insert_count_query) == [(initial_count + image_count,)]


def test_queued_job_after_redis_flush_is_enqueued_again(installation, researcher):
    pid = get_worker_pid(installation, "default")
    os.kill(pid, signal.SIGSTOP)
    # Otherwise Redis would deliver the message to the suspended worker's pending BRPOP.
    redis.create_client().client_kill_filter(_type="normal")
    upload = researcher.start_upload(5)
    if not redis.create_client().llen("default"):
        expire_heartbeats(installation)
    wait_until(lambda: redis.create_client().llen("default"))
    redis.create_client().flushall()
    os.kill(pid, signal.SIGCONT)
    assert researcher.get_job(upload)["state"] == "queued"
    expire_heartbeats(installation)
    researcher.wait_for_success(upload)
    assert query_image_count(installation, upload) == 5


def test_rating_with_broker_down_stores_every_answer(installation, researcher):
    image_set = researcher.upload_images(10)
    with stop_temporarily(redis):
        study = researcher.open_study(image_set, 5, 5)
        load = LoadGenerator(installation.port, study["slug"]).run(RATER_IDS)
        assert (load.errors, load.finished_count, len(load.acknowledged_trials)) == ([], 10, 50)
        assert researcher.get_job(study)["state"] == "queued"
        assert re.search(r"FAIL +Broker .*refused.*\n +Start Redis", installation.run("doctor", check=False).stdout)
    assert load.acknowledged_trials.items() <= query_stored_answers(installation)
    expire_heartbeats(installation)
    researcher.wait_for_success(study)


def test_postgresql_restart_during_rating_and_scoring_loses_no_data(installation, researcher, baseline_scores):
    study = researcher.open_study(researcher.upload_images(20), 10, 20)
    scoring = start_scoring(researcher)
    pid = suspend_worker_during_scoring(installation, scoring)
    interrupted_load = LoadGenerator(installation.port, study["slug"])
    load_thread = threading.Thread(target=interrupted_load.run, args=[RATER_IDS], kwargs={"think_time": 0.1})
    load_thread.start()
    wait_until(lambda: len(interrupted_load.acknowledged_trials) > 30)
    with stop_temporarily(postgres):
        load_thread.join()
        assert httpx.get(f"{installation.url}/health/", trust_env=False).status_code == 503
    os.kill(pid, signal.SIGCONT)
    assert interrupted_load.finished_count == 0
    assert interrupted_load.acknowledged_trials.items() <= query_stored_answers(installation)

    resumed_load = LoadGenerator(installation.port, study["slug"]).run(RATER_IDS)
    assert (resumed_load.errors, resumed_load.finished_count) == ([], 10)
    assert not interrupted_load.acknowledged_trials.keys() & resumed_load.acknowledged_trials.keys()

    def has_interrupted_run_ended():
        expire_heartbeats(installation)
        return researcher.get_job(scoring)["state"] != "running"

    wait_until(has_interrupted_run_ended, interval=2)
    assert query_scores(installation, researcher.wait_for_success(scoring)) == pytest.approx(baseline_scores, abs=1e-5)


def test_job_with_full_disk_fails_with_message_and_can_be_retried(installation, researcher):
    pid = get_worker_pid(installation, "default")
    original_limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1000, original_limits[1]))
    upload = researcher.start_upload(5)
    assert researcher.wait_for_job(upload)["state"] == "failed"
    resource.prlimit(pid, resource.RLIMIT_FSIZE, original_limits)
    assert not list(installation.home.rglob("*.part"))

    with httpx.Client(base_url=installation.url, trust_env=False, follow_redirects=True) as admin_client:

        def submit_form(path, **data):
            return admin_client.post(path, data=data | {"csrfmiddlewaretoken": admin_client.cookies["csrftoken"]})

        admin_client.get("/admin/login/")
        submit_form("/admin/login/", username="admin", password=installation.password)
        page = admin_client.get("/admin/jobs/job/").text
        assert "The disk is full" in page
        submit_form(re.search(r'formaction="([^"]+)">Try again', page)[1]).raise_for_status()
    researcher.wait_for_success(upload)
    assert query_image_count(installation, upload) == 5


def test_report_after_worker_is_killed_during_sampling_is_completed(installation, researcher):
    scoring = researcher.post("scorings/", image_set=researcher.upload_images(20), model="untrained-64")

    def list_reports():
        return researcher.send_request("GET", "reports/", params={"scoring": scoring["id"]}).json()["results"]

    pid = get_worker_pid(installation, "analysis")
    (report,) = wait_until(list_reports, interval=0.2)
    wait_until(lambda: researcher.get_job(report)["text"].startswith("Analysing"), 180)
    os.kill(pid, signal.SIGKILL)
    assert list_reports()[0]["summary"] is None
    expire_heartbeats(installation)
    researcher.wait_for_success(report, 300)
    assert [row["id"] for row in list_reports()] == [report["id"]]
    assert "Posterior density" in researcher.send_request("GET", f"reports/{report['id']}/html/").text
