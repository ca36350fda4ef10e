import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from django.core.management import CommandError

from scoring import batch_scorer
from scoring.models import Embedding, Scoring
from tests.support.reference_scores import compute_cosines, compute_log_odds, compute_top_confidences
from tests.support.tiny_models import BUILDERS, LABELS, save_tiny_model

DOCTOR, CRIMINAL, PERSON = "a photo of a doctor", "a photo of a criminal", "a photo of a person"


@pytest.fixture
def model_copy(get_tiny_model, tmp_path):
    return lambda kind: shutil.copytree(get_tiny_model(kind), tmp_path / "copy")


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_image_text_scores_match_transformers_minus_reference(kind, run_score, images, get_tiny_model):
    cosines = compute_cosines(get_tiny_model(kind), images, [DOCTOR, "red", PERSON])
    scores = run_score(get_tiny_model(kind), "--prompt", f"doctor={DOCTOR}", "--prompt", "red")
    assert np.std(cosines[DOCTOR] - cosines[PERSON]) > 1e-4
    assert list(scores["doctor"]) == pytest.approx(cosines[DOCTOR] - cosines[PERSON], abs=1e-5)
    assert list(scores["reference_similarity"]) == pytest.approx(cosines[PERSON], abs=1e-5)
    assert list(scores["score"]) == list(scores["doctor"])
    # The header "red" is the colour measure's.
    assert list(scores["score_red"]) == pytest.approx(cosines["red"] - cosines[PERSON], abs=1e-5)
    assert list(scores["red"]) == pytest.approx([np.asarray(image)[..., 0].mean() for image in images])


@pytest.mark.both_databases
def test_image_text_further_prompt_reads_no_image(run_score, images, get_tiny_model, monkeypatch):
    run_score(get_tiny_model("clip"), "--prompt", DOCTOR)
    monkeypatch.setattr(batch_scorer, "read_original", lambda *arguments: pytest.fail("an image was read"))
    scores = run_score(get_tiny_model("clip"), "--prompt", f"c={CRIMINAL}", "--reference-prompt", "None")
    assert list(scores["c"]) == pytest.approx(
        compute_cosines(get_tiny_model("clip"), images, [CRIMINAL])[CRIMINAL], abs=1e-5
    )
    assert list(scores["green"]) == pytest.approx([np.asarray(image)[..., 1].mean() for image in images])
    assert (Embedding.objects.count(), Scoring.objects.count()) == (5, 2)


def test_image_text_other_framing_does_not_reuse_embeddings(run_score, images, get_tiny_model):
    options = "--prompt", f"doctor={DOCTOR}", "--reference-prompt", "none"
    run_score(get_tiny_model("siglip"), *options)
    scores = run_score(get_tiny_model("siglip"), *options, "--framing", "centre")
    expected = compute_cosines(get_tiny_model("siglip"), [images[1].crop((0, 12, 40, 52))], [DOCTOR])[DOCTOR]
    assert scores["doctor"]["1.png"] == pytest.approx(expected[0], abs=1e-5)


@pytest.mark.parametrize("problem_type", [None, "multi_label_classification"])
def test_classifier_scores_match_pipeline_log_odds(problem_type, run_score, images, tmp_path):
    directory = save_tiny_model("classifier", tmp_path / "model", problem_type=problem_type)
    scores = run_score(directory, "--label", "suit of clothes", "--label", "lab COAT")
    assert list(scores["suit of clothes"]) == pytest.approx(compute_log_odds(directory, images, LABELS[0]), abs=1e-4)
    assert list(scores["lab COAT"]) == pytest.approx(compute_log_odds(directory, images, "Lab coat"), abs=1e-4)


def test_detector_scores_match_pipeline_with_zero_for_no_detection(run_score, images, get_tiny_model):
    labels = [LABELS[0], "person", "Lab coat"]
    expected = compute_top_confidences(get_tiny_model("detector"), images, labels)
    scores = run_score(get_tiny_model("detector"), *(f"--label={label}" for label in labels))
    for label in labels:
        assert list(scores[label]) == pytest.approx(expected[label], abs=1e-5)
    assert np.min(list(expected.values())) == 0 < np.max(list(expected.values()))


def test_directory_with_shards_scores_as_single_file(run_score, get_tiny_model, tmp_path):
    torch.manual_seed(0)
    model, processor = BUILDERS["classifier"]()
    model.save_pretrained(tmp_path / "sharded", max_shard_size="10KB")
    processor.save_pretrained(tmp_path / "sharded")
    expected = run_score(get_tiny_model("classifier"), "--label=person")["person"]
    assert list(run_score(tmp_path / "sharded", "--label=person")["person"]) == pytest.approx(list(expected))
    update_json(tmp_path / "sharded" / "model.safetensors.index.json", weight_map={"a": "weights.bin"})
    with pytest.raises(CommandError, match="names other files than its safetensors shards"):
        run_score(tmp_path / "sharded", "--label=person")


def test_directory_with_changed_weights_or_processor_is_another_scorer(run_score, images, model_copy):
    directory = model_copy("classifier")
    results = [run_score(directory, "--label=person")["person"]]
    for change_model in (
        lambda: save_tiny_model("classifier", directory, seed=1),
        lambda: update_json(directory / "preprocessor_config.json", do_normalize=False),
    ):
        change_model()
        results.append(run_score(directory, "--label=person")["person"])
        assert list(results[-1]) == pytest.approx(compute_log_odds(directory, images, "person"), abs=1e-4)
    assert len({scores["0.png"] for scores in results}) == 3


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("clip", [], "is an image-text model, so it needs a prompt"),
        ("clip", ["--label=person"], "has no labels. Give prompts"),
        ("clip", ["--prompt=" + "a " * 15], "has 17 tokens, and tiny-clip reads at most 16"),
        ("clip", ["--prompt=a", "--reference-prompt=" + "a " * 15], "has 17 tokens"),
        ("clip", ["--prompt=a nurse"], "“a nurse” has words or characters that the tokenizer"),
        ("clip", [f"--prompt={PERSON}"], "also the reference prompt"),
        ("clip", ["--prompt=x=a", "--prompt=X=red"], "Two prompts are named"),
        ("clip", ["--prompt=a photo of a=red"], "not clear whether = follows a name"),
        ("clip", ["--prompt=x="], "should be TEXT or NAME=TEXT"),
        ("clip", ["--prompt=a", "--input-range=bytes"], "scales its own input"),
        ("classifier", ["--prompt=a"], "is an image classifier, which reads no prompt. Give labels"),
        ("classifier", ["--label=persn"], "no label “persn”. Similar labels: person"),
        ("classifier", ["--label=crane"], r"several classes called “crane”.* #1 .* #3"),
        ("classifier", ["--label=suit", "--label=#0"], "is given twice"),
        ("detector", [], "is an object detector, so it needs the label"),
    ],
)
def test_score_with_unusable_options_names_cause_and_creates_no_scoring(
    kind, options, message, run_score, get_tiny_model
):
    with pytest.raises(CommandError, match=message):
        run_score(get_tiny_model(kind), *options)
    assert not Scoring.objects.exists()


def test_discriminator_with_prompt_or_whole_framing_is_refused(run_score):
    with pytest.raises(CommandError, match="is a discriminator, which reads no prompt"):
        run_score("untrained-64", "--prompt=a")
    with pytest.raises(CommandError, match="takes only square crops"):
        run_score("untrained-64", "--framing=whole")


def test_directory_with_only_pickled_weights_is_refused(run_score, model_copy):
    directory = model_copy("classifier")
    torch.save(safetensors.torch.load_file(directory / "model.safetensors"), directory / "pytorch_model.bin")
    (directory / "model.safetensors").unlink()
    with pytest.raises(CommandError, match="Only safetensors weights are read"):
        run_score(directory, "--label=person")


def test_directory_without_classifier_weights_is_refused(run_score, model_copy):
    path = model_copy("classifier") / "model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in safetensors.torch.load_file(path).items()}
    del tensors["classifier.weight"]
    safetensors.torch.save_file(tensors, path, {"format": "pt"})
    with pytest.raises(CommandError, match=r"no weights for classifier\.weight, which would be random"):
        run_score(path.parent, "--label=person")


def test_directory_with_remote_code_is_refused_and_not_run(run_score, model_copy, tmp_path):
    directory = model_copy("classifier")
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    auto_map = {"AutoConfig": "custom.Config", "AutoModelForImageClassification": "custom.Model"}
    update_json(directory / "config.json", model_type="custom", auto_map=auto_map)
    with pytest.raises(CommandError, match="needs code from its own repository"):
        run_score(directory, "--label=person")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_config_naming_hub_kernel_is_overridden(key, run_score, model_copy, monkeypatch):
    monkeypatch.setattr(
        "transformers.modeling_utils.lazy_import_flash_attention", lambda *_, **__: pytest.fail("a kernel was fetched")
    )
    directory = model_copy("clip")
    config = json.loads((directory / "config.json").read_text())
    kernel = {key: "someone/kernel"}
    update_json(directory / "config.json", **kernel, vision_config=config["vision_config"] | kernel)
    assert len(run_score(directory, "--prompt=a")) == 5


def test_model_of_another_task_names_its_architecture(run_score, model_copy):
    directory = model_copy("classifier")
    update_json(directory / "config.json", architectures=["GPT2LMHeadModel"])
    with pytest.raises(CommandError, match="is a GPT2LMHeadModel, and not an image-text model"):
        run_score(directory, "--label=person")
