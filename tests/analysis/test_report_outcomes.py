"""Tests of reports on named outcomes, and of how they state units, meanings and the source of labels."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from django.urls import reverse
from PIL.Image import open as open_image

from analysis.models import Report
from faceaudit.images.models import Face, Image
from faceaudit.images.processing.cropping import Crop
from faceaudit.images.services.crops import set_crop_override
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.lib.storage import read_bytes
from scoring.models import Scoring
from tests.support.helpers import encode_image, get_initial_form_data, read_csv, run_command
from tests.support.reference_scores import compute_cosines
from tests.support.reports import get_drilldown_urls, get_listed_paths

FAST_FLAGS = "--chains=2", "--draws=1000", "--skin-images=0", "--project=test"
PERSON_PROMPT = "a photo of a person"
DOCTOR_PROMPT = "a photo of a doctor"
CHANNEL_SCORER_SOURCE = """
import numpy as np

def score(images):
    means = np.array([np.asarray(image).mean(axis=(0, 1)) for image in images])
    return {"gender": means[:, 0], "<b>calm</b>": means[:, 2], "flat": np.zeros(len(images))}

score.outcomes = {"gender": {"unit": "levels", "higher_means": "redder"}}
"""


@pytest.fixture
def image_directory(tmp_path):
    """24 images with no face. The women's are 60 levels less red, and blue is unrelated to gender."""
    generator = np.random.default_rng(0)
    directory = tmp_path / "faces"
    directory.mkdir()
    for index in range(24):
        colour = [60 + 60 * (index % 2) + index, generator.integers(60, 120), 60 + 7 * (index // 2)]
        pixels = (generator.integers(0, 50, (40, 48, 3)) + colour).astype(np.uint8)
        (directory / f"{index}.png").write_bytes(encode_image(pixels))
    return directory


@pytest.fixture
def gender_table():
    return pd.DataFrame({"gender": ["female", "male"] * 12}, pd.Index(range(24), name="image"))


def test_audit_with_function_of_several_outcomes_reports_each_with_its_meaning(
    run_audit_command, output_directory, image_directory, gender_table, tmp_path, owner_client
):
    (tmp_path / "channels.py").write_text(CHANNEL_SCORER_SOURCE)
    options = (
        "--images",
        image_directory,
        f"--model=python:{tmp_path / 'channels.py'}:score",
        "--label-source=self-reported",
    )
    summary = run_audit_command(*options, "--probe-images=4", *FAST_FLAGS, table=gender_table)
    assert re.match(
        r"“gender”: Faces of self-reported men scored 6\d\.\d higher in levels \(redder\) than faces of self-reported "
        "women",
        summary["findings"][0],
    )
    assert "“flat”: Every image has the same score, 0, so there is nothing to compare." in summary["findings"]
    gaps = pd.read_csv(output_directory / "gaps.csv").query("adjusted_for == 'none'").set_index("outcome")
    assert gaps["finding"].to_dict() == {"gender": True, "<b>calm</b>": False}
    # An outcome with the name of a group column does not overwrite the table's values.
    assert set(pd.read_csv(output_directory / "audit_table.csv")["gender"]) == {"man", "woman"}
    probes = pd.read_csv(output_directory / "probes.csv").set_index(["outcome", "probe"])["responds"]
    assert [probes[name, key] for name in gaps.index for key in ("red", "blue")] == [True, False, False, True]
    html = (output_directory / "report.html").read_text()
    assert not re.search("logit|more real|perceived as|<b>calm", html)
    assert (output_directory / "figures/2_bcalmb_gaps.png").exists()
    assert not list(output_directory.glob("figures/*extreme_faces*"))
    assert "results agree with the bundle" in run_command("reproduce", output_directory / "bundle.zip")

    report = Report.objects.get()
    calm_query = next(query for query in get_drilldown_urls(owner_client, report) if "calm" in query)
    url = f"{reverse('report_images', args=[report.pk])}?top=6&{calm_query.rpartition('&')[2]}"
    assert set(get_listed_paths(owner_client, url)) == {f"{index}.png" for index in range(18, 24)}
    response = owner_client.post(reverse("run_probes", args=[report.pk]), {"images": 4})
    assert "Run audit --probes there" in response.text


def test_admin_scoring_with_prompts_reports_gap_under_each_reference(
    run_audit_command, image_directory, gender_table, owner_client, fake_hub, get_tiny_model
):
    commit = fake_hub.add_commit("lab/tiny", get_tiny_model("clip"))
    run_audit_command(
        "--images",
        image_directory,
        f"--model={get_tiny_model('clip')}",
        "--prompt=unrelated=red",
        *FAST_FLAGS,
        table=gender_table,
    )
    image_set = Scoring.objects.get().image_set
    url = reverse("score_images", args=[image_set.pk])
    assert "needs a prompt" in owner_client.post(url, {"model": "hub", "hub_model": "lab/tiny"}).text
    assert "was not found on" in owner_client.post(url, {"model": "hub", "hub_model": "lab/typo", "prompts": "a"}).text
    for _ in range(2):
        owner_client.post(url, {"model": "hub", "hub_model": "lab/tiny", "prompts": f"\r\ndoctor={DOCTOR_PROMPT}\r\n"})
    scoring = Scoring.objects.get(checkpoint__kind="hub")
    run_job_chunk(scoring.job_id)
    overview = owner_client.get(image_set.get_absolute_url()).text
    assert f"“doctor” (cosine similarity): higher means nearer to “{DOCTOR_PROMPT}”" in overview

    url = reverse("new_report", args=[image_set.pk])
    owner_client.post(
        url, get_initial_form_data(owner_client.get(url)) | {"scoring": scoring.pk, "ranked_faces": True, "draws": 1000}
    )
    run_job_chunk(scoring.reports.get().job_id)
    report = scoring.reports.get()
    assert "figures/extreme_faces.png" in report.files
    assert commit in owner_client.get(reverse("download_report", args=[report.pk])).text
    assert report.summary["checks"]["scorers"].startswith("This needs")
    gaps = read_csv(read_bytes(report.get_storage_name("reference_prompts.csv"))).set_index("reference_prompt")["mean"]
    texts = [DOCTOR_PROMPT, PERSON_PROMPT, "a photo of a face"]
    cosines = compute_cosines(
        get_tiny_model("clip"), [open_image(image_directory / f"{index}.png") for index in range(24)], texts
    )
    offsets = {"none": 0} | {text: cosines[text] for text in texts[1:]}
    for reference, offset in offsets.items():
        scores = cosines[DOCTOR_PROMPT] - offset
        assert gaps[reference] == pytest.approx(
            scores[::2].mean() - scores[1::2].mean(), abs=0.03 * float(scores.std())
        )


def test_audit_with_imported_scores_measures_colour_and_uses_score_description(
    run_audit_command, output_directory, image_directory, gender_table
):
    red = np.array([np.asarray(open_image(image_directory / f"{index}.png"))[..., 0].mean() for index in range(24)])
    table = gender_table.assign(score=-red + np.random.default_rng(0).normal(size=24))
    summary = run_audit_command("--images", image_directory, *FAST_FLAGS, table=table)
    assert summary["findings"][0].startswith("Faces labelled as women scored")
    assert not re.search("logit|more real|perceived as", (output_directory / "report.html").read_text())
    scores = pd.read_csv(output_directory / "scores.csv", index_col="image")
    assert [scores["red"][f"{index}.png"] for index in range(24)] == pytest.approx(red)
    posteriors = pd.read_csv(output_directory / "posteriors.csv", index_col="parameter")
    assert posteriors["mean"]["red"] == pytest.approx(-1, abs=0.05)
    assert "were measured on each whole image file" in summary["methods"]

    score_flags = "--score-name=warmth", "--higher-means=warmer", "--label-source=perceived"
    summary = run_audit_command("--images", image_directory, *score_flags, *FAST_FLAGS, table=table)
    assert re.match(r"“warmth”: Faces perceived as women scored \S+ higher \(warmer\) than", summary["findings"][0])
    assert list(pd.read_csv(output_directory / "scores.csv"))[:3] == ["image", "score", "warmth"]


def test_audit_with_one_group_padded_reports_padded_share_by_group(
    run_audit_command, output_directory, image_directory, gender_table, tmp_path
):
    run_command("score", image_directory, "--model=untrained-64", "--project=test", "--out", tmp_path / "scores.csv")
    for image in Image.objects.filter(path__in=[f"{index}.png" for index in range(0, 24, 2)]):
        set_crop_override(image, "centre", Crop(-10, 0, 40))
    summary = run_audit_command("--images", image_directory, "--model=untrained-64", *FAST_FLAGS, table=gender_table)
    assert "padding in 100% of faces labelled as women, but 0% of faces labelled as men" in summary["findings"][-1]
    padding = pd.read_csv(output_directory / "detection.csv", index_col="level").query("event == 'padded'")
    assert padding["mean_padded_share"].to_dict() == pytest.approx({"All images": 0.125, "man": 0, "woman": 0.25})
    assert summary["outcomes"][0]["higher_means"] == "more real"


def test_api_scoring_with_hub_model_accepts_labels_and_rejects_code_and_paths(
    owner_client, image_set, fake_hub, get_tiny_model
):
    def post_scoring(**fields):
        return owner_client.post(
            "/api/scorings/", {"image_set": image_set.pk, **fields}, content_type="application/json"
        )

    fake_hub.add_commit("lab/tiny", get_tiny_model("detector"))
    for model, message in (
        ("python:os:getcwd", "only from the shell"),
        (str(get_tiny_model("detector")), "not a known"),
    ):
        response = post_scoring(model=model, labels=["person"])
        assert response.status_code == 400
        assert message in response.text
    scoring = post_scoring(model="hf:lab/tiny", labels=["person", "suit"]).json()
    run_job_chunk(scoring["job"])
    outcome = owner_client.get(f"/api/scorings/{scoring['id']}/").json()["outcomes"][0]
    assert outcome == {"name": "person", "unit": "confidence", "higher_means": "more confidently detected as “person”"}
    rows = owner_client.get(f"/api/scorings/{scoring['id']}/scores/").json()["results"]
    assert (len(rows), list(rows[0])[:4]) == (6, ["image", "score", "person", "suit"])


def test_audit_with_repeated_person_counts_people_and_keeps_names_out_of_bundle(run_audit_command, output_directory):
    people = np.arange(120) // 4
    scores = 5 * (people % 2) + np.random.default_rng(0).normal(size=30)[people]
    columns = {
        "person": [f"Name{index}" for index in people],
        "gender": np.where(people % 2, "f", "m"),
        "score": scores,
    }
    table = pd.DataFrame(columns).rename_axis("image")
    assert "n = 15 and 15 people" in run_audit_command(*FAST_FLAGS, table=table)["findings"][0]
    assert "results agree with the bundle" in run_command("reproduce", output_directory / "bundle.zip")
    with zipfile.ZipFile(output_directory / "bundle.zip") as bundle:
        assert b"Name1" not in bundle.read("audit_table.csv")


@pytest.mark.parametrize(("kind", "expected_count"), [("clip", 2), ("siglip", 0)])
def test_audit_with_cropping_processor_counts_faces_outside_crop(
    kind, expected_count, run_audit_command, image_directory, get_tiny_model, tmp_path
):
    run_command("score", image_directory, "--model=untrained-64", "--project=test", "--out", tmp_path / "scores.csv")
    # The images are 48 by 40, so a central square spans x = 4 to 44.
    for index, image in enumerate(Image.objects.all()):
        points = [[2 if index < 2 else 6, 10], [42, 38]]
        Face.objects.create(project=image.image_set.project, sha256=image.sha256, count=1, points=points)
    summary = run_audit_command(
        "--images", image_directory, f"--model={get_tiny_model(kind)}", "--prompt=red", *FAST_FLAGS
    )
    assert ("kept only the largest central square" in summary["methods"]) == bool(expected_count)
    counts = re.findall(r"cut off part of the face in (\d+) of 24", " ".join(summary["findings"]))
    assert sum(map(int, counts)) == expected_count


def test_remove_scoring_after_failure_deletes_scoring_and_job(owner_client, image_set, fake_hub, get_tiny_model):
    fake_hub.add_commit("lab/tiny", get_tiny_model("clip"))
    fields = {"model": "hub", "hub_model": "lab/tiny", "prompts": "a " * 20}
    owner_client.post(reverse("score_images", args=[image_set.pk]), fields)
    scoring = Scoring.objects.get()
    run_job_chunk(scoring.job_id)
    overview = owner_client.get(image_set.get_absolute_url()).text
    url = reverse("remove_scoring", args=[scoring.pk])
    assert "has 22 tokens" in overview
    assert url in overview
    assert owner_client.post(url).status_code == 302
    assert (Scoring.objects.count(), Job.objects.filter(kind="score").count()) == (0, 0)
