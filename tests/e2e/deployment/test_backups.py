import hashlib
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.services.reports import request_report
from annotation.models import Study, Trial
from annotation.prolific.models import Submission
from faceaudit.backups.archive_format import MANIFEST_NAME
from faceaudit.backups.create import create_backup
from faceaudit.images.models import Face, Image
from faceaudit.images.originals import read_original
from faceaudit.images.processing.decoding import decode_image
from faceaudit.jobs.models import Job, Worker
from faceaudit.jobs.runner import run_job_inline
from faceaudit.lib.storage import list_stored_files, read_bytes, write_bytes
from faceaudit.projects.models import Project
from scoring.backends.stylegan.discriminator import Discriminator
from scoring.checkpoints import load_scorer_backend
from scoring.models import Embedding
from scoring.selectors import get_scores_dataframe
from scoring.services import request_scoring
from tests.support.helpers import build_zip, make_seeded_image, read_csv, run_command, write_seeded_images
from tests.support.installation import Installation, wait_until
from tests.support.load_generator import LoadGenerator
from tests.support.raters import RaterClient, make_study
from tests.support.stored_backups import BACKUP_DIRECTORY, IMAGE_NAMES, LATEST_BACKUP, RATER_ANSWERS

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.long_running]


def dump_installation():
    """Return the rows of every model and the content of every stored file."""
    models = apps.get_models(include_auto_created=True)
    rows = {model._meta.label: list(model._base_manager.order_by("pk").values()) for model in models}
    return rows, {name: read_bytes(name) for name in list_stored_files()}


def run_on_other_connection(function):
    with ThreadPoolExecutor(1) as executor:
        executor.submit(function).result()
        executor.submit(lambda: connection.close()).result()


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.both_databases
@pytest.mark.parametrize(
    "archive", sorted({LATEST_BACKUP, *BACKUP_DIRECTORY.glob("*.zip")}), ids=lambda path: path.stem
)
def test_restore_with_backup_of_each_release_gives_usable_installation(archive, client, settings, tmp_path):
    run_command("restore", archive)
    run_command("export", "labels", "closed", "--out", tmp_path / "labels.csv")
    labels = pd.read_csv(tmp_path / "labels.csv")
    expected_skin_tone = sum(scale for _, scale in RATER_ANSWERS.values()) / 3
    assert labels[["image", "race", "votes", "skin_tone"]].to_numpy().tolist() == [
        [name, "black", 2, expected_skin_tone] for name in IMAGE_NAMES
    ]
    image, report = Image.objects.get(path=IMAGE_NAMES[3]), Report.objects.get()
    data = read_original(image.image_set.project_id, image.sha256)
    assert hashlib.sha256(data).hexdigest() == image.sha256
    assert decode_image(data).tobytes() == make_seeded_image(3).tobytes()

    client.force_login(User.objects.get(username="admin"))
    for row in (Project.objects.get(), report, *Study.objects.all()):
        assert client.get(row.get_absolute_url()).status_code == 200
    assert b"Posterior density" in client.get(f"{report.get_absolute_url()}report.html").content
    bundle = next(settings.MEDIA_ROOT.rglob("bundle.zip"))
    assert "results agree with the bundle" in run_command("reproduce", bundle)

    decisions = Study.objects.get(slug="closed").decisions.all()
    assert [(decision.reason, decision.user.username) for decision in decisions] == [("Took care.", "member")]
    assert sorted(Submission.objects.values_list("status", flat=True)) == ["APPROVED", *["AWAITING REVIEW"] * 2]
    assert "£0.50" in client.get(reverse("prolific_submissions", args=[Study.objects.get(slug="paid").pk])).text

    unfinished_rater = RaterClient("halfway", "open")
    unfinished_rater.start_session()
    assert [trial["answers"].get("skin_tone") for trial in unfinished_rater.trials] == [5, None]
    RaterClient("new", "open").complete_session()
    waivers = dict(Study.objects.get(slug="open").participants.values_list("identifier", "skips_waive_checks"))
    assert (waivers["halfway"], waivers["new"]) == (True, False)


@pytest.mark.sqlite
def test_latest_backup_has_row_of_every_persistent_model():
    run_command("restore", LATEST_BACKUP)
    project_models = [model for model in apps.get_models() if "site-packages" not in model._meta.app_config.path]
    transient_models = {"Worker", "ScoringShard", "StoredResponse", "DeferredCleanup"}
    added_since_release = {"ColourMeasurement", "Embedding", "RetainedDecision"}
    empty_models = {model.__name__ for model in project_models if not model._base_manager.exists()}
    assert empty_models == transient_models | added_since_release


def test_restore_of_first_release_keeps_scores_and_probes_without_recomputing(monkeypatch):
    run_command("restore", BACKUP_DIRECTORY / "0.1.0.zip")
    old_report = Report.objects.get()
    scoring = old_report.scoring
    monkeypatch.setattr(Discriminator, "compute_scores", lambda *arguments: pytest.fail("an image was scored again"))
    assert request_scoring(scoring.image_set, scoring.checkpoint, inline=True) == scoring
    run_job_inline(scoring.job, lambda progress: None)
    assert load_scorer_backend(scoring, scoring.scorer).description == scoring.description
    report = request_report(scoring, old_report.table, old_report.source, AnalysisOptions(faces=False), inline=True)
    run_job_inline(report.job, lambda progress: None)
    for name in ("scores.csv", "probe_scores.csv", "probes.csv"):
        old_table, new_table = (read_csv(read_bytes(row.get_storage_name(name))) for row in (old_report, report))
        pd.testing.assert_frame_equal(new_table[old_table.columns], old_table)
    assert "landmark" in Report.objects.latest("pk").summary["checks"]["regions"]
    for name in ("sensitivity", "scorers"):
        assert Report.objects.latest("pk").summary["checks"][name] == old_report.summary["checks"][name]


@pytest.mark.sqlite
def test_restore_of_first_release_keeps_sharp_ffhq_padding_and_does_not_reuse_scoring(tmp_path):
    files = read_members(BACKUP_DIRECTORY / "0.1.0.zip")
    for name in ("tables/scoring_scoring.jsonl", "tables/scoring_scorer.jsonl"):
        files[name] = files[name].replace(b'"centre"', b'"ffhq"')
    (tmp_path / "ffhq.zip").write_bytes(build_zip(files))
    run_command("restore", tmp_path / "ffhq.zip")
    old_scoring = Report.objects.get().scoring
    new_scoring = request_scoring(old_scoring.image_set, old_scoring.checkpoint, framing="ffhq", inline=True)
    assert (old_scoring.scorer.padding, new_scoring.padding) == ("sharp", "blurred")
    assert len(get_scores_dataframe(old_scoring)) == len(IMAGE_NAMES)
    assert (str(old_scoring), new_scoring.scorer) == (f"{new_scoring}, sharp padding", None)


@pytest.mark.both_databases
def test_backup_and_restore_preserve_every_row_and_file(image_set, settings, tmp_path):
    make_study(image_set, consent="Zoë’s\ttext,\r\nwith \\N and 😀")
    RaterClient("one").complete_session()
    colour = {"red": 1, "green": 2, "blue": 3, "luminance": 0.5}
    Embedding.objects.create(project=image_set.project, vector=bytes(range(256)), **colour)
    original_state = dump_installation()
    archive = tmp_path / "backup.zip"
    run_command("backup", "--out", archive)
    assert archive.stat().st_mode & 0o077 == 0
    with pytest.raises(CommandError, match="has projects or users"):
        run_command("restore", archive)
    assert dump_installation() == original_state

    run_command("flush", "--no-input")
    settings.MEDIA_ROOT = tmp_path / "elsewhere"
    run_command("restore", archive)
    assert dump_installation() == original_state


def test_restore_deletes_workers_and_cancels_payment_jobs(project, tmp_path):
    Worker.objects.create(name="old", queue="scoring", heartbeat=timezone.now())
    for kind in ("prolific_order", "score"):
        project.jobs.create(kind=kind)
    archive = tmp_path / "backup.zip"
    run_command("backup", "--out", archive)
    run_command("flush", "--no-input")
    run_command("restore", archive)
    assert dict(Job.objects.values_list("kind", "state")) == {"prolific_order": "cancelled", "score": "queued"}
    assert not Worker.objects.exists()


@pytest.mark.both_databases
def test_create_backup_with_concurrent_writes_includes_none_of_them(image_set, tmp_path):
    make_study(image_set, raters_per_image=100)
    RaterClient("early").complete_session()
    late_raters = []

    def add_rater():
        late_raters.append(RaterClient(f"late{len(late_raters)}").complete_session())

    def add_rater_on_progress(progress):
        if len(late_raters) < 3:
            run_on_other_connection(add_rater)

    manifest = create_backup(tmp_path / "backup.zip", add_rater_on_progress)
    assert Trial.objects.count() == 12
    assert [manifest["rows"][f"tables/annotation_{name}.jsonl"] for name in ("participant", "trial")] == [1, 3]


@pytest.mark.both_databases
def test_create_backup_when_upload_is_deleted_retries(project, tmp_path):
    upload_name = "projects/1/uploads/part.zip"
    write_bytes(upload_name, b"read and then deleted")
    write_bytes("projects/1/staged/survey", b"names its respondents")

    def finish_import_job():
        default_storage.delete(upload_name)
        Project.objects.update(name="Afterwards")

    manifest = create_backup(tmp_path / "out" / "backup.zip", lambda _: run_on_other_connection(finish_import_job))
    assert manifest["files"] == 0
    assert b"Afterwards" in read_members(tmp_path / "out" / "backup.zip")["tables/projects_project.jsonl"]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["backup.zip"]


def test_restore_with_running_worker_fails():
    Worker.record_heartbeat("1@elsewhere", "scoring")
    with pytest.raises(CommandError, match="is running on this database"):
        run_command("restore", LATEST_BACKUP)


def test_restore_with_older_schema_in_archive_and_database_migrates_both(tmp_path):
    source = Installation(tmp_path / "old")
    source.run("migrate", "images", "0001", "--skip-checks")
    source.query("insert into projects_project (name, slug, created) values ('Old', 'old', '2026-01-01 00:00:00')")
    source.run("backup", "--out", tmp_path / "old.zip")
    assert "tables/images_face.jsonl" not in read_members(tmp_path / "old.zip")
    # In this state the audit log's table has its former name, which the restore must drop too.
    run_command("migrate", "projects", "0004", "--skip-checks")
    run_command("restore", tmp_path / "old.zip")
    assert (Project.objects.get().name, Face.objects.count()) == ("Old", 0)


def build_archive_with_manifest_changes(**changes):
    files = read_members(LATEST_BACKUP)
    return build_zip(files | {MANIFEST_NAME: json.dumps(json.loads(files[MANIFEST_NAME]) | changes)})


def build_archive_with_flipped_bit():
    data = bytearray(LATEST_BACKUP.read_bytes())
    data[len(data) // 2] ^= 1
    return data


@pytest.mark.parametrize(
    ("build_archive", "expected_message"),
    [
        (lambda: LATEST_BACKUP.read_bytes()[:-100], "is incomplete or corrupt"),
        (build_archive_with_flipped_bit, "fails its checksum"),
        (lambda: build_zip({"face.png": b""}), "was not created by"),
        (lambda: build_archive_with_manifest_changes(files=1), "do not match its manifest"),
        (
            lambda: build_archive_with_manifest_changes(migrations=[["jobs", "9999_later"]], version="9.0"),
            r"newer faceaudit \(9.0\)",
        ),
        (lambda: build_zip(read_members(LATEST_BACKUP) | {"files/../outside": b""}), "outside the storage directory"),
    ],
)
def test_restore_with_invalid_archive_changes_nothing(build_archive, expected_message, tmp_path):
    User.objects.create_user("first")
    original_state = dump_installation()
    (tmp_path / "bad.zip").write_bytes(build_archive())
    with pytest.raises(CommandError, match=expected_message):
        run_command("restore", tmp_path / "bad.zip")
    assert dump_installation() == original_state


@pytest.mark.servers
def test_restore_into_postgresql_replaces_nul_character(tmp_path):
    files = read_members(LATEST_BACKUP)
    name = "tables/annotation_study.jsonl"
    files[name] = files[name].replace(b"These raters", rb"These\u0000raters")
    (tmp_path / "nul.zip").write_bytes(build_zip(files))
    run_command("restore", tmp_path / "nul.zip")
    assert Study.objects.get(slug="open").consent == "These\ufffdraters are simulated."


@pytest.mark.servers
def test_backup_of_sqlite_during_rating_restores_into_postgresql(installation, tmp_path):
    rater_ids = [f"r{index}" for index in range(10)]
    archive = tmp_path / "backup.zip"
    with Installation(tmp_path / "old") as source:
        source.create_study(
            "move", write_seeded_images(tmp_path / "faces", [f"{index}.png" for index in range(50)]), 10, 50
        )
        source.serve("web")
        load = LoadGenerator(source.port, "move")
        session_options = {
            "think_time": 0.5,
            "get_start_delay": lambda rater_id: rater_ids.index(rater_id) / 10,
            "should_stop": archive.exists,
        }
        load_thread = threading.Thread(target=load.run, args=[rater_ids], kwargs=session_options)
        load_thread.start()
        wait_until(lambda: len(load.acknowledged_trials) > 20)
        acknowledged_before_backup = dict(load.acknowledged_trials)
        source.run("backup", "--out", archive)
        load_thread.join()
    assert load.errors == []
    assert len(load.acknowledged_trials) > len(acknowledged_before_backup)

    installation.run("restore", archive)
    assert (installation.home / "secret_key").read_text() == (source.home / "secret_key").read_text()
    answers_query = "select id, ms from annotation_trial where revision is not null"
    assert acknowledged_before_backup.items() <= set(installation.query(answers_query))
    held_counts = installation.query("select distinct held from annotation_studyimage")
    assert held_counts == installation.query("select count(*) from annotation_participant")
    installation.serve("web")
    assert installation.password is None
    assert LoadGenerator(installation.port, "move").run(rater_ids).finished_count == 10
    assert len(installation.query(answers_query)) == 500
