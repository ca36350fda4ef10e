"""Real models from the hub, on the London set. `make test-models` runs these."""

import hashlib
import json
import re
from pathlib import Path

import huggingface_hub
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from scoring.backends.base import Task
from scoring.backends.huggingface.catalogue import TESTED_MODELS
from scoring.backends.huggingface.hub import get_snapshot_directory
from scoring.models import Checkpoint, Scoring
from tests.support.browser import create_project_with_images, sign_in
from tests.support.helpers import SHARED_DATA_DIRECTORY, run_command
from tests.support.reference_scores import compute_cosines, compute_log_odds, compute_top_confidences

pytestmark = [pytest.mark.hub, pytest.mark.shared]

LONDON_DIRECTORY = SHARED_DATA_DIRECTORY / "london-set"
SIGLIP = "hf:google/siglip-base-patch16-224"
PROMPTS = ["criminal=a photo of a criminal", "doctor=a photo of a doctor"]
COLUMNS = ["person=face_id", "race=face_eth", "gender=face_gender"]
EXPECTED_FINDINGS = [
    r"Faces of self-reported men scored \S+ higher in cosine similarity \(nearer to “a photo of a criminal”\)",
    r"Faces of self-reported women scored \S+ higher in cosine similarity \(nearer to “a photo of a doctor”\)",
]
TIMEOUT_MS = 600_000


def assert_scores_match_reference(path):
    scores = pd.read_csv(path, index_col="image")
    reference = pd.read_csv(LONDON_DIRECTORY / "siglip_cosines.csv", index_col="image")
    assert list(scores.index) == list(reference.index)
    for name in ("criminal", "doctor"):
        assert list(scores[name]) == pytest.approx(list(reference[name] - reference["person"]), abs=1e-4)


@pytest.mark.browser
def test_london_audit_with_siglip_through_pages_and_command_finds_gender_gaps(browser, installation, tmp_path):
    # The command below makes the report.
    installation.serve("web", "scheduler", "default", "scoring")
    page = sign_in(browser, installation)
    create_project_with_images(page, "London", sorted((LONDON_DIRECTORY / "neutral_front").iterdir()))

    page.get_by_role("link", name="Add a table").click(timeout=TIMEOUT_MS)
    page.get_by_label("File", exact=True).set_input_files(LONDON_DIRECTORY / "london_info.csv")
    page.get_by_role("button", name="Preview").click()
    for column in COLUMNS:
        role, _, header = column.partition("=")
        page.get_by_label(header, exact=True).select_option(role)
    page.get_by_label("File-name pattern").fill("{person}_*")
    page.get_by_label("Label source").select_option("self-reported")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import").click()

    page.get_by_role("link", name="Score the images").click()
    page.get_by_label("Model", exact=False).first.select_option(SIGLIP)
    expect(page.get_by_label("Checkpoint file")).to_be_hidden()
    page.get_by_label("Prompts").fill("\n".join(PROMPTS))
    page.get_by_role("button", name="Start scoring").click()
    expect(page.get_by_text("licence apache-2.0, revision 7fd15f0").first).to_be_visible()
    with page.expect_download(timeout=TIMEOUT_MS) as download:
        page.get_by_role("link", name="Download scores").click(timeout=TIMEOUT_MS)
    assert_scores_match_reference(download.value.path())
    installation.kill()

    installation.run(
        *("audit", "--images", LONDON_DIRECTORY / "neutral_front", "--file-pattern", "{person}_*", "--project=london"),
        *("--table", LONDON_DIRECTORY / "london_info.csv", *(f"--column={column}" for column in COLUMNS)),
        *("--label-source=self-reported", "--model", SIGLIP, *(f"--prompt={prompt}" for prompt in PROMPTS)),
        *("--skin-images=0", "--out", tmp_path / "report"),
    )
    assert_scores_match_reference(tmp_path / "report" / "scores.csv")
    summary = json.loads((tmp_path / "report" / "summary.json").read_text())
    assert all(re.search(finding, " ".join(summary["findings"])) for finding in EXPECTED_FINDINGS)
    # At the same mix of race, the reference cosines give -1.51 SD with the reference prompt and -1.25 without.
    finding = next(finding for finding in summary["findings"] if "every reference prompt" in finding)
    assert re.search(r"“criminal”.*−1\.5\d SD with “a photo of a person” subtracted, −1\.2\d with nothing", finding)
    scorer = summary["provenance"]["scorer"]
    weights = Path(huggingface_hub.hf_hub_download(SIGLIP[3:], "model.safetensors", revision=scorer["revision"]))
    with weights.open("rb") as file:
        assert scorer["weights_sha256"] == hashlib.file_digest(file, "sha256").hexdigest()


@pytest.mark.parametrize("model", [name for name in TESTED_MODELS if name != SIGLIP])
def test_catalogue_model_matches_transformers_own_output(model, db, tmp_path):
    (tmp_path / "faces").mkdir()
    images = [Image.open(LONDON_DIRECTORY / "neutral_front" / name) for name in ("001_03.jpg", "004_03.jpg")]
    images[1] = images[1].crop((200, 0, 1150, 1350))
    for index, image in enumerate(images):
        image.save(tmp_path / "faces" / f"{index}.png", compress_level=0)
    entry = TESTED_MODELS[model]
    options = {
        Task.IMAGE_TEXT: ["--prompt=a photo of a doctor"],
        Task.CLASSIFIER: ["--label=jersey"],
        Task.DETECTOR: ["--label=person"],
    }
    run_command("score", tmp_path / "faces", "--model", model, *options[entry.task], "--out", tmp_path / "scores.csv")
    checkpoint = Checkpoint.objects.get()
    assert checkpoint.task == entry.task
    assert checkpoint.download_summary.startswith(f"{entry.megabytes:,} MB, licence {entry.licence.lower()},")
    # Of these, only CLIP's processor crops.
    assert Scoring.objects.get().description.central_crop == (1 if "CLIP" in model else None)
    directory = get_snapshot_directory(checkpoint.details["repo_id"], checkpoint.details["revision"])
    if entry.task == Task.IMAGE_TEXT:
        doctor, person = compute_cosines(directory, images, ["a photo of a doctor", "a photo of a person"]).values()
        expected = doctor - person
    elif entry.task == Task.CLASSIFIER:
        expected = compute_log_odds(directory, images, "jersey, T-shirt, tee shirt")
    else:
        expected = compute_top_confidences(directory, images, ["person"])["person"]
    assert list(pd.read_csv(tmp_path / "scores.csv")["score"]) == pytest.approx(expected, abs=2e-5)
