"""Integration tests of the report checks, through the management commands and the admin."""

import re

import numpy as np
import pandas as pd
import pytest
from django.core.management import CommandError
from django.urls import reverse

from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.services.reports import request_report
from benchmarks.simulations import LIGHTING, simulate_noisy_ratings
from faceaudit.images.models import Face, Image
from faceaudit.images.processing.cropping import Crop
from faceaudit.images.services.crops import set_crop_override
from faceaudit.jobs.runner import run_job_chunk
from scoring.backends.stylegan.discriminator import Discriminator
from scoring.measures.skin import SKIN_KEYS
from scoring.models import ProbeScores, SkinMeasurement
from tests.support.helpers import (
    SHARED_DATA_DIRECTORY,
    encode_image,
    get_initial_form_data,
    import_seeded_images,
    run_command,
)

pytestmark = pytest.mark.long_running

FAST_FLAGS = ("--chains", 2, "--draws", 1000)


@pytest.fixture(autouse=True)
def skip_saving_figures(monkeypatch):
    """Every figure is still built, but encoding it as PNG and PDF takes most of a report's time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **kwargs: None)


@pytest.fixture
def noise_image_directory(tmp_path):
    """24 images with no face. The even-numbered ones are smaller and less red."""
    generator = np.random.default_rng(0)
    directory = tmp_path / "noise"
    directory.mkdir()
    for index in range(24):
        side_length, red = (32, 60) if index % 2 == 0 else (64, 130)
        pixels = generator.integers(0, 50, (side_length, side_length, 3)) + np.array([red + index, 90, 90])
        (directory / f"{index}.png").write_bytes(encode_image(pixels.astype(np.uint8)))
    return directory


@pytest.fixture
def noise_image_table():
    """Labels for `noise_image_directory`, in which the smaller images are the Black group."""
    return pd.DataFrame({"race": ["black", "white"] * 12}, pd.Index(range(24), name="image"))


def test_audit_with_gap_caused_by_luminance_adjusts_compares_and_plans(
    run_audit_command, output_directory, owner_client
):
    table = LIGHTING["luminance alone"].sample_table(0).rename_axis("image")
    table["Fair"] = np.random.default_rng(0).normal(size=len(table))
    flags = ("--compare-column=fair", "--baseline=race=white", "--project=test", *FAST_FLAGS)
    findings = run_audit_command(*flags, table=table)["findings"]
    assert re.match(
        "Faces labelled as Black scored .* Adjusted for colour: .*, a change in its size of −1", findings[0]
    )
    assert findings[2].startswith("Holding image colour fixed narrows 2 of the 2 gaps. Adjusting for colour also")
    assert re.fullmatch(r"Scorers differ: Black − \w+ goes from −0.\d+ SD to .* under “Fair”.", findings[-1])
    gaps = pd.read_csv(output_directory / "gaps.csv")
    assert gaps["adjusted_for"].value_counts().to_dict() == {"none": 18, "factors": 12, "colour": 18}

    output = run_command("plan", output_directory, "--gap", 0.3, "--hourly-pay", 10, "--seconds-a-face", 12)
    image_count, pay = re.search(r"collect (\d+) images for each of 3 groups.* or (\d+) in pay", output).groups()
    assert int(pay) == round(int(image_count) * 3 * 3 * 12 / 3600 * 10)
    report = Report.objects.get()
    plan_url = reverse("plan_study", args=[report.pk])
    form_data = get_initial_form_data(owner_client.get(plan_url)) | {"gap": 0.3}
    assert f"collect {image_count} images" in owner_client.post(plan_url, form_data, follow=True).text
    assert "power must be from" in owner_client.post(plan_url, form_data | {"power": 80}).text
    with pytest.raises(CommandError, match="not a report's summary"):
        run_command("plan", output_directory / "gaps.csv")
    response = owner_client.post(reverse("run_probes", args=[report.pk]), {"images": 20})
    assert "need the images and a model" in response.text


def test_audit_with_noisy_raters_reports_filter_disparity_and_corrected_slope(
    run_audit_command, output_directory, tmp_path
):
    table, trials = simulate_noisy_ratings(0)
    race_answers = np.where(trials["image"] % 2, "asian", "white").astype(object)
    # The three raters of every fourth Asian face all disagree.
    race_answers[trials["image"] % 8 == 1] = ["asian", "white", "black"] * 50
    # Halved to fit the 1 to 7 scale, which makes the true slope of skin tone -6.
    scale_answers = (2 + trials[["skin_tone", "hair_length"]] / 2).clip(1, 7)
    ratings = trials.assign(race=race_answers, **scale_answers).melt(["image", "rater"], var_name="question")
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    table = table[["score"]].assign(race=["white", "asian"] * 200)
    summary = run_audit_command("--ratings", tmp_path / "ratings.csv", *FAST_FLAGS, table=table)
    assert summary["checks"]["filter"].startswith(
        "The filter removed 50 of 400 images (12%) for low agreement: 25% of 200 faces listed as Asian, but 0% of 200"
    )
    # Three uniform guesses among six options fail only if all differ.
    pass_probability = pd.read_csv(output_directory / "filter.csv")["guess_evenly"].dropna().item()
    assert pass_probability == pytest.approx(1 - 5 / 6 * 4 / 6)
    slope = pd.read_csv(output_directory / "rater_noise.csv", index_col="parameter").loc["skin_tone"]
    assert slope["hdi_low"] < -6 < slope["hdi_high"]
    assert slope["plain_hdi_low"] > -6
    assert summary["findings"][-2:] == [summary["checks"]["filter"], summary["checks"]["rater_noise"]]


def test_probes_requested_in_admin_resume_and_recover_known_scorer(
    run_audit_command, output_directory, noise_image_directory, noise_image_table, owner_client, monkeypatch
):
    scored_images = []

    def compute_red_scores(network, images, statistic=0):
        scored_images.extend(images)
        return [(0.1 if network.rescale else -0.1) * pixels[..., 0].mean() for pixels in images]

    monkeypatch.setattr(Discriminator, "compute_scores", compute_red_scores)
    flags = ("--images", noise_image_directory, "--model=untrained-64", "--project=test", *FAST_FLAGS)
    summary = run_audit_command(*flags, table=noise_image_table)
    assert (len(scored_images), summary["provenance"]["probes"]) == (24, None)
    assert "100% of faces labelled as Black, but 0% of faces labelled as White" in summary["checks"]["detection"]
    assert "cropped to its central square" in summary["methods"]

    first_report = Report.objects.get()
    probes_url = reverse("run_probes", args=[first_report.pk])
    owner_client.post(probes_url, get_initial_form_data(owner_client.get(probes_url)))
    report = Report.objects.latest("pk")
    assert (report.job.queue, report.options) == ("scoring", first_report.options | {"probes": 120})
    for row_count in (5, 40):
        run_job_chunk(report.job_id, lambda row_count=row_count: ProbeScores.objects.count() >= row_count)
        assert ProbeScores.objects.count() == row_count
    run_job_chunk(report.job_id)
    # With no face there are no masks and no other framings, and nothing is scored twice.
    expected_score_count = 24 + 24 * (31 - 4)
    assert len(scored_images) == expected_score_count

    summary = run_audit_command(*flags, "--probes", table=noise_image_table)
    assert len(scored_images) == expected_score_count
    effects = pd.read_csv(output_directory / "probes.csv", index_col="probe")
    assert effects.loc["red", "mean"] * summary["score"]["sd"] == pytest.approx(1)
    assert not effects.loc[["green", "blue", "mirror"], "responds"].any()
    assert "for 10 more red" in summary["checks"]["probes"]
    assert re.search(r"goes from \+.* to −.* under “Input 0 to 255”", summary["checks"]["sensitivity"])
    download_url = reverse("download_report", args=[report.pk])
    assert "Example faces" in owner_client.get(download_url).text
    assert "Example faces" not in owner_client.get(f"{download_url}?no-faces").text

    faceless_report = request_report(report.scoring, report.table, None, AnalysisOptions(draws=500, faces=False))
    run_job_chunk(faceless_report.job_id)
    faceless_report.refresh_from_db()
    assert "figures/probe_curves.png" in faceless_report.files
    assert "figures/probe_faces.png" not in faceless_report.files


def test_skin_check_with_missing_or_corrupt_landmark_model_states_requirement(
    run_audit_command, noise_image_directory, noise_image_table, settings, tmp_path
):
    table = noise_image_table.assign(score=range(24))
    settings.LANDMARK_MODEL = tmp_path / "landmarks.dat"
    assert "landmark model" in run_audit_command("--images", noise_image_directory, table=table)["checks"]["skin"]
    settings.LANDMARK_MODEL.write_text("not a model")
    summary = run_audit_command("--images", noise_image_directory, table=table)
    assert "in which a face is found" in summary["checks"]["skin"]


@pytest.mark.parametrize(
    ("undetected_counts", "is_biased"), [({"white": 0, "black": 20}, True), ({"white": 10, "black": 10}, False)]
)
def test_skin_check_warns_only_if_detection_fails_more_in_one_group(
    run_audit_command, project, tmp_path, undetected_counts, is_biased
):
    paths = [f"{index}.png" for index in range(60)]
    table = pd.DataFrame({"race": ["white", "black"] * 30, "score": range(60)}, pd.Index(paths, name="image"))
    image_set = import_seeded_images(project, tmp_path / "faces", paths)
    for image in image_set.images.all():
        index = paths.index(image.path)
        has_face = index // 2 >= undetected_counts[table.loc[image.path, "race"]]
        Face.objects.create(project=project, sha256=image.sha256, count=int(has_face))
        if has_face:
            SkinMeasurement.objects.create(project=project, sha256=image.sha256, **dict.fromkeys(SKIN_KEYS, index % 7))
    flags = ("--images", tmp_path / "faces", "--project=test", "--skin-images=0", *FAST_FLAGS)
    text = run_audit_command(*flags, table=table)["checks"]["skin"]
    assert "for each SD of skin L*" in text
    warning = "no face was found in 67% of faces labelled as Black, but 0% of faces labelled as White"
    assert (warning in text) == is_biased
    assert ("uneven" in text) == is_biased


@pytest.mark.shared
@pytest.mark.landmarks
def test_audit_of_real_faces_measures_skin_probes_every_variant_and_describes_framing(
    run_audit_command, output_directory, tmp_path, noise_image_directory
):
    directory = tmp_path / "faces"
    directory.mkdir()
    face_paths = sorted((SHARED_DATA_DIRECTORY / "london-set/neutral_front").iterdir())[:11]
    for path in [*face_paths, noise_image_directory / "1.png"]:
        (directory / path.name).write_bytes(path.read_bytes())
    model_flags = ("--model=untrained-64", "--framing=ffhq")
    scores_path = tmp_path / "scores.csv"
    run_command("score", directory, *model_flags, "--out", scores_path)
    set_crop_override(Image.objects.get(path="001_03.jpg"), "ffhq", Crop(200, 200, 900))
    summary = run_audit_command("--images", directory, *model_flags, "--probes", *FAST_FLAGS)
    for phrase in ("aligned by dlib's 68 landmarks", "crop of 1 image by hand", "In 1 image no face was found"):
        assert phrase in summary["methods"]
    audit_table = pd.read_csv(output_directory / "audit_table.csv", index_col="image")
    probe_scores = pd.read_csv(output_directory / "probe_scores.csv", index_col="image")
    assert audit_table["skin_lightness"].count() == probe_scores["face"].count() == 11
    assert list(probe_scores["as scored"]) == pytest.approx(list(audit_table["score"]), abs=1e-5)
    for condition, flag in (("framing centre", "--framing=centre"), ("input range bytes", "--input-range=bytes")):
        run_command("score", directory, *model_flags, flag, "--out", scores_path)
        assert list(probe_scores[condition]) == pytest.approx(list(pd.read_csv(scores_path)["score"]), abs=1e-3)
    assert probe_scores.filter(regex="untrained|as scored|minibatch").nunique(axis="columns").eq(7).all()
