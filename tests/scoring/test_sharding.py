import pytest
from django.utils import timezone

from faceaudit.jobs.models import Job, Worker
from faceaudit.jobs.runner import run_job_chunk
from scoring import jobs
from scoring.backends.stylegan.discriminator import Discriminator
from scoring.selectors import get_scores_dataframe
from scoring.services import register_named_model, request_scoring
from tests.support.helpers import import_seeded_images


@pytest.mark.parametrize("is_shard_run", [True, False])
def test_scoring_job_with_two_workers_scores_each_image_once_without_waiting(
    project, tmp_path, monkeypatch, is_shard_run
):
    image_set = import_seeded_images(project, tmp_path / "faces", [f"{index}.png" for index in range(20)])
    for name in "ab":
        Worker.objects.create(name=name, queue="scoring", heartbeat=timezone.now())
    scoring = request_scoring(image_set, register_named_model(project, "untrained-64"))
    scored_images = []
    compute_scores = Discriminator.compute_scores
    create_shards = jobs._create_shards

    def record_images(self, images, *arguments):
        scored_images.extend(images)
        return compute_scores(self, images, *arguments)

    def create_and_run_shard(*arguments):
        shard_count = create_shards(*arguments)
        run_job_chunk(Job.objects.get(kind="score_share").pk)
        assert len(scored_images) == 10
        return shard_count

    monkeypatch.setattr(Discriminator, "compute_scores", record_images)
    if is_shard_run:
        monkeypatch.setattr(jobs, "_create_shards", create_and_run_shard)
    run_job_chunk(scoring.job_id)
    scores = get_scores_dataframe(image_set.scorings.get())["score"]
    assert len(scored_images) == len(scores) == 20
    assert scores["0.png"] == pytest.approx(-0.6455189, abs=1e-4)
    assert list(Job.objects.values_list("state", flat=True)) == ["done", "done"]
