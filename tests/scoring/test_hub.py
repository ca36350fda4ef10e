import hashlib
import shutil

import pytest
from django.core.management import CommandError

from scoring.checkpoints import prepare_checkpoint
from scoring.models import Checkpoint
from scoring.services import register_named_model
from tests.support.reference_scores import compute_log_odds
from tests.support.tiny_models import save_tiny_model

MODEL = "hf:lab/tiny"


def test_hub_model_downloads_only_needed_files_once_and_records_revision(run_score, images, fake_hub, tmp_path):
    directory = save_tiny_model("classifier", tmp_path / "model")
    for name in ("pytorch_model.bin", "modeling.py", "open_clip_model.safetensors"):
        (directory / name).write_text("not needed")
    commit = fake_hub.add_commit("lab/tiny", directory)
    scores = run_score(MODEL, "--label=person")
    run_score(MODEL, "--label=suit")
    assert list(scores["person"]) == pytest.approx(compute_log_odds(directory, images, "person"), abs=1e-4)
    assert f"{MODEL} (image classifier, 0 MB, licence mit, revision {commit[:7]})" in scores.attrs["output"]
    assert sorted(fake_hub.downloaded_names) == ["config.json", "model.safetensors", "preprocessor_config.json"]
    checkpoint = Checkpoint.objects.get()
    assert checkpoint.details["revision"] == commit
    assert checkpoint.weights_sha256 == hashlib.sha256((directory / "model.safetensors").read_bytes()).hexdigest()


def test_hub_model_with_new_commit_is_another_scorer_and_old_revision_stays_available(run_score, fake_hub, tmp_path):
    first_commit = fake_hub.add_commit("lab/tiny", save_tiny_model("classifier", tmp_path / "first"))
    first_scores = run_score(MODEL, "--label=person")["person"]
    fake_hub.add_commit("lab/tiny", save_tiny_model("classifier", tmp_path / "second", seed=1))
    assert (run_score(MODEL, "--label=person")["person"] != first_scores).all()
    assert run_score(f"{MODEL}@{first_commit}", "--label=person")["person"].equals(first_scores)
    assert Checkpoint.objects.count() == 2


def test_hub_model_without_network_uses_cache_or_names_cause(run_score, fake_hub, get_tiny_model):
    fake_hub.add_commit("lab/tiny", get_tiny_model("classifier"))
    expected = run_score(MODEL, "--label=person")["person"]
    fake_hub.stop()
    assert list(run_score(MODEL, "--label=person", "--project=other")["person"]) == pytest.approx(list(expected))
    with pytest.raises(CommandError, match="could not be reached, and hf:lab/other is not in this machine's cache"):
        run_score("hf:lab/other", "--label=person")


def test_prepare_checkpoint_on_worker_without_cache_downloads_with_progress(
    project, fake_hub, get_tiny_model, tmp_path
):
    directory = shutil.copytree(get_tiny_model("classifier"), tmp_path / "model")
    (directory / "README.md").write_bytes(bytes(3 * 10**6))
    fake_hub.add_commit("lab/tiny", directory)
    checkpoint = register_named_model(project, MODEL)
    for _ in range(2):
        shutil.rmtree(tmp_path / "hub-cache")
        steps = list(prepare_checkpoint(checkpoint))
        assert [(step.done, step.total) for step in (steps[0], steps[-1])] == [(0, 3), (3, 3)]
        assert "3 MB, licence mit" in steps[0].text
    assert list(prepare_checkpoint(checkpoint)) == []


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("hf:lab/unknown", "was not found on Hugging Face"),
        ("hf:lab/gated", "is gated. Accept its terms"),
        ("hf:lab/tiny@v9", "names a revision that the model does not have"),
        ("hf:lab/tiny/extra", "should be hf:ORG/NAME"),
        ("hf:", "should be hf:ORG/NAME"),
        ("lab/tiny", "For a model on Hugging Face, write hf:lab/tiny"),
    ],
)
def test_hub_model_that_cannot_be_had_names_cause(model, message, run_score, fake_hub, get_tiny_model):
    for repo_id in ("lab/tiny", "lab/gated"):
        fake_hub.add_commit(repo_id, get_tiny_model("classifier"))
    fake_hub.gated_repo_ids.add("lab/gated")
    with pytest.raises(CommandError, match=message):
        run_score(model, "--label=person")
    assert not Checkpoint.objects.exists()


def test_hub_model_with_unknown_label_downloads_no_weights(run_score, fake_hub, get_tiny_model):
    fake_hub.add_commit("lab/tiny", get_tiny_model("classifier"))
    with pytest.raises(CommandError, match="has no label “nurse”"):
        run_score(MODEL, "--label=nurse")
    assert fake_hub.downloaded_names == ["config.json"]
