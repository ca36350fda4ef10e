"""One study of `python -m benchmarks recruitment`."""

import pytest

from annotation.prolific.platform import ProlificPlatform
from benchmarks.recruitment_simulation import IMAGE_COUNT, simulate_study
from tests.support.helpers import import_seeded_images

pytestmark = pytest.mark.sqlite

SEED = 0


@pytest.fixture
def small_image_set(project, owner_client, tmp_path):
    return import_seeded_images(project, tmp_path / "faces", [f"{index}.png" for index in range(IMAGE_COUNT)])


def test_simulated_study_with_faults_ends_covered_and_paid_once(small_image_set):
    result = simulate_study(small_image_set, SEED)
    assert result.violations == []
    assert result.counts["failed requests"] > 0
    assert result.counts["delayed webhooks"] > 0


def test_simulated_study_without_admission_hooks_reports_rater_turned_away(small_image_set, monkeypatch):
    monkeypatch.setattr(ProlificPlatform, "refresh_admission", lambda *arguments: None)
    monkeypatch.setattr(ProlificPlatform, "guarantees_admission", lambda *arguments: False)
    assert "turned away" in simulate_study(small_image_set, SEED).violations[0]
