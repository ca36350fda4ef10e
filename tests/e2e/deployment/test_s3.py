import re
import shutil

import pytest

from scoring.backends.stylegan.discriminator import Discriminator
from scoring.backends.stylegan.weights import generate_seeded_weights
from tests.support.helpers import make_seeded_image
from tests.support.installation import Installation
from tests.support.load_generator import LoadGenerator
from tests.support.researcher_client import ResearcherClient
from tests.support.stored_backups import LATEST_BACKUP

pytestmark = pytest.mark.servers


def test_two_hosts_with_shared_database_broker_and_bucket_run_every_step(
    installation, bucket_and_environment, tmp_path
):
    bucket, environment = bucket_and_environment
    environment |= installation.environment_overrides
    with (
        Installation(tmp_path / "one", **environment) as web_host,
        Installation(tmp_path / "two", **environment) as worker_host,
    ):
        web_host.run("restore", LATEST_BACKUP)
        web_host.serve("web", "scheduler")
        researcher = ResearcherClient(web_host)
        (report,) = researcher.send_request("GET", "reports/").json()["results"]
        assert "Posterior density" in researcher.send_request("GET", f"reports/{report['id']}/html/").text

        upload = researcher.start_upload(4)
        assert researcher.get_job(upload)["state"] == "queued"
        assert "another secret key" in worker_host.run("serve", "--only", "default", check=False).stderr
        shutil.copy(web_host.home / "secret_key", worker_host.home)
        worker_host.serve("default", "scoring")
        study = researcher.wait_for_success(researcher.open_study(researcher.wait_for_success(upload)["image_set"]))
        assert LoadGenerator(web_host.port, study["slug"]).run(["a", "b"]).finished_count == 2

        weights = generate_seeded_weights(64, 256, channel_max=16)
        checkpoint = {"checkpoint": ("small.safetensors", weights.to_safetensors())}
        scoring = researcher.send_request(
            "POST", "scorings/", data={"image_set": upload["image_set"]}, files=checkpoint
        )
        researcher.wait_for_success(scoring.json())
        stored_scores = web_host.query("select score from scoring_score order by id desc limit 4")
        expected_scores = Discriminator(weights, "trained").compute_scores(
            [make_seeded_image(seed) for seed in range(4)]
        )
        assert sorted(score for (score,) in stored_scores) == pytest.approx(sorted(expected_scores), abs=1e-4)

        object_keys = [item.key for item in bucket.objects.all()]
        assert not [key for key in object_keys if "/uploads/" in key]
        assert f"and {len(object_keys)} files" in worker_host.run("backup", "--out", tmp_path / "backup.zip").stdout
    assert not list(tmp_path.glob("*/files"))


def test_doctor_and_restore_with_missing_bucket_report_s3_error(bucket_and_environment, tmp_path):
    _, environment = bucket_and_environment
    installation = Installation(tmp_path / "home", **environment | {"FACEAUDIT_S3_BUCKET": "mistyped"})
    assert re.search(
        r"FAIL +Files .*NoSuchBucket.*\n +Check FACEAUDIT_S3", installation.run("doctor", check=False).stdout
    )
    error_output = installation.run("restore", LATEST_BACKUP, check=False).stderr
    assert re.search(r"CommandError: The S3 storage failed: .*NoSuchBucket", error_output)
    assert "Traceback" not in error_output
