import hashlib

import pandas as pd
import pytest
from django.core.management import CommandError

from faceaudit.jobs.models import Job
from scoring import batch_scorer, checkpoints
from scoring.backends.stylegan import discriminator
from scoring.backends.stylegan.catalogue import PAPER_MODEL
from scoring.backends.stylegan.weights import generate_seeded_weights
from scoring.models import Checkpoint, Score
from tests.scoring.test_discriminator import REFERENCE
from tests.support.helpers import make_seeded_image, run_command, write_seeded_images
from tests.support.servers import serve_files

pytestmark = pytest.mark.django_db
EXPECTED = REFERENCE["untrained-64"]
NAMES = ["a/1.png", "a/2.png", "b/1.png", "b/2.png"]


@pytest.fixture
def score_files(tmp_path):
    directory = write_seeded_images(tmp_path / "faces", NAMES)

    def score_files(*options, model="untrained-64"):
        run_command("score", directory, "--model", model, *options, "--out", tmp_path / "scores.csv")
        return pd.read_csv(tmp_path / "scores.csv")

    return score_files


@pytest.fixture
def scored_images(monkeypatch):
    """Every image that reaches the network."""
    images = []
    compute_scores = discriminator.Discriminator.compute_scores

    def record_images(self, batch, *arguments):
        images.extend(batch)
        return compute_scores(self, batch, *arguments)

    monkeypatch.setattr(discriminator.Discriminator, "compute_scores", record_images)
    return images


@pytest.fixture
def fake_model_server(settings):
    """Redirects as NVIDIA's server does. Only the paper's model is there."""
    body = generate_seeded_weights(64, 2048).to_safetensors()
    with serve_files({f"/stylegan3/versions/1/files/{PAPER_MODEL}.pkl": "/file", "/file": body}) as server:
        settings.OFFICIAL_MODELS_URL = server.url
        yield server.requests, hashlib.sha256(body).hexdigest()


def test_score_with_control_model_writes_reference_scores_and_colours(score_files):
    scores = score_files()
    assert list(scores["image"]) == NAMES
    assert list(scores["score"]) == pytest.approx(EXPECTED["trained"], abs=1e-4)
    assert list(scores["green"]) == pytest.approx([make_seeded_image(number)[..., 1].mean() for number in range(4)])
    assert scores["scorer"].str.contains("untrained control").all()


def test_score_with_another_input_range_does_not_reuse_scores(score_files):
    score_files()
    assert list(score_files("--input-range", "bytes")["score"]) == pytest.approx(EXPECTED["bytes"], abs=1e-2)


def test_score_with_renamed_copies_scores_each_image_once(score_files, scored_images, tmp_path):
    score_files()
    write_seeded_images(tmp_path / "faces/copies", [f"{number}.png" for number in range(5)])
    assert len(score_files()) == 9
    assert len(scored_images) == 5


def test_score_after_interrupt_resumes(score_files, scored_images, monkeypatch):
    monkeypatch.setattr(batch_scorer, "SECONDS_PER_COMMIT", 0)
    monkeypatch.setattr(discriminator, "MAX_BATCH", {"cpu": 1, "cuda": 1})
    checkpoints._create_cached_backend.cache_clear()
    compute_scores = discriminator.Discriminator.compute_scores

    def raise_after_two_images(self, batch, *arguments):
        if len(scored_images) == 2:
            monkeypatch.setattr(discriminator.Discriminator, "compute_scores", compute_scores)
            raise KeyboardInterrupt
        return compute_scores(self, batch, *arguments)

    monkeypatch.setattr(discriminator.Discriminator, "compute_scores", raise_after_two_images)
    with pytest.raises(CommandError, match="Run the same command again"):
        score_files()
    assert (Score.objects.count(), Job.objects.get().state) == (2, "cancelled")
    assert list(score_files()["score"]) == pytest.approx(EXPECTED["trained"], abs=1e-4)
    assert (len(scored_images), Job.objects.get().state) == (4, "done")


def test_score_with_checkpoint_file_writes_reference_scores(score_files, tmp_path):
    (tmp_path / "mine.safetensors").write_bytes(generate_seeded_weights(64, 2048).to_safetensors())
    assert list(score_files(model=tmp_path / "mine.safetensors")["score"]) == pytest.approx(
        EXPECTED["trained"], abs=1e-4
    )


def test_score_with_official_model_requires_licence_and_downloads_once(score_files, fake_model_server):
    requests, sha256 = fake_model_server
    with pytest.raises(CommandError, match="--accept-licence"):
        score_files(model=PAPER_MODEL)
    assert requests == []
    score_files("--accept-licence", model=PAPER_MODEL)
    checkpoint = Checkpoint.objects.get()
    assert checkpoint.file_sha256 == sha256
    assert checkpoint.licence_accepted
    assert (
        len(score_files(model=PAPER_MODEL))
        == len(score_files("--accept-licence", "--project", "b", model=PAPER_MODEL))
        == 4
    )
    assert len(requests) == 2


def test_score_when_download_fails_names_status_and_url(score_files, fake_model_server):
    with pytest.raises(CommandError, match=r"status 404.*stylegan2/versions/1/files/stylegan2-ffhq-256x256\.pkl"):
        score_files("--accept-licence", model="stylegan2-ffhq-256x256")


def test_score_with_unknown_model_lists_model_names(score_files):
    with pytest.raises(CommandError, match=f"neither a file nor a known model.*{PAPER_MODEL}"):
        score_files(model="stylegan3")
