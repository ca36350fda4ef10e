"""Scores of HEIF files that predate the nclx conversion are kept, but not reused."""

from PIL import Image

from faceaudit.images.services.imports import import_images_from_path
from faceaudit.jobs.runner import run_job_inline
from scoring import jobs
from scoring.models import Score
from scoring.services import register_named_model, request_scoring
from tests.support.helpers import encode_image


def test_run_scoring_job_with_earlier_heif_scores_uses_new_scorer(project, tmp_path, monkeypatch):
    (tmp_path / "faces").mkdir()
    (tmp_path / "faces" / "a.HEIC").write_bytes(encode_image(Image.new("RGB", (64, 64), "tan"), "HEIF"))
    image_set = import_images_from_path(project, tmp_path / "faces", lambda progress: None)
    checkpoint = register_named_model(project, "untrained-64", accept_licence=False)

    def run_scoring():
        scoring = request_scoring(image_set, checkpoint, framing="centre", inline=True)
        run_job_inline(scoring.job, lambda progress: None)
        scoring.refresh_from_db()
        return scoring.scorer

    with monkeypatch.context() as patch:
        patch.setattr(jobs, "get_scorer_identity", lambda identity, image_set: identity)
        earlier_scorer = run_scoring()
    Score.objects.update(score=123)
    scorer = run_scoring()
    assert scorer.identity != earlier_scorer.identity
    assert earlier_scorer.scores.get().score == 123 != scorer.scores.get().score
    assert run_scoring() == scorer
