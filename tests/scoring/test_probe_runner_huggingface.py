"""Probes of a Hugging Face model, whose processor prepares each perturbed image."""

import shutil

import pandas as pd
import pytest

from faceaudit.images.selectors import get_crops_dataframe
from scoring.models import Scoring
from scoring.probes.runner import PERTURBATION_STAGE, score_probes
from scoring.probes.services import request_probe_run
from tests.support.helpers import SHARED_DATA_DIRECTORY, run_command


@pytest.mark.landmarks
@pytest.mark.shared
def test_score_probes_with_two_prompts_reproduces_scores_and_responds_to_background(db, get_tiny_model, tmp_path):
    (tmp_path / "faces").mkdir()
    for name in ("001_03.jpg", "004_03.jpg"):
        shutil.copy(SHARED_DATA_DIRECTORY / "london-set" / "neutral_front" / name, tmp_path / "faces")
    prompts = "--prompt=criminal=a photo of a criminal", "--prompt=doctor=a photo of a doctor"
    run_command("score", tmp_path / "faces", "--model", get_tiny_model("siglip"), *prompts, "--out", tmp_path / "s.csv")
    scores = pd.read_csv(tmp_path / "s.csv", index_col="image")[["criminal", "doctor"]]
    scoring = Scoring.objects.get()
    sample = get_crops_dataframe(scoring.image_set, scoring.framing)
    probe_run = request_probe_run(scoring, sample, 0.5, 0)
    list(score_probes(probe_run))

    for path, expected_scores in scores.iterrows():
        conditions = probe_run.scores.get(stage=PERTURBATION_STAGE, image_sha256=sample["sha256"][path]).scores
        assert conditions["as scored"] == pytest.approx(list(expected_scores), abs=1e-5)
        assert (expected_scores - conditions["background"]).abs().min() > 1e-4
