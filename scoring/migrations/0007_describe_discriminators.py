"""Every stored scorer is a StyleGAN discriminator. Give each the identity and description that its backend has."""

import hashlib
import json

from django.db import migrations

INPUT_SPANS = {"trained": "-1 to 1", "bytes": "0 to 255"}


def describe_scorers(apps, schema_editor):
    for scorer in apps.get_model("scoring", "Scorer").objects.all():
        identity = ["stylegan", scorer.weights_sha256, scorer.input_range, scorer.precision]
        scorer.identity = hashlib.sha256(json.dumps(identity).encode()).hexdigest()
        scorer.description = {
            "outcomes": [["score", "logit", "more real"]],
            "references": [],
            "output": "its raw logit",
            "preprocessing": "resized with Lanczos filtering, given to the network as values from "
            f"{INPUT_SPANS[scorer.input_range]}, and scored as if alone in its batch",
            "central_crop": None,
            "note": "",
        }
        scorer.save()


def describe_probe_runs(apps, schema_editor):
    for probe_run in apps.get_model("scoring", "ProbeRun").objects.select_related("scoring"):
        other_ranges = [name for name in INPUT_SPANS if name != probe_run.scoring.input_range]
        probe_run.scorer_id = probe_run.scoring.scorer_id
        probe_run.variants = [
            *([f"input range {name}", f"Input {INPUT_SPANS[name]}", False] for name in other_ranges),
            ["minibatch", "Minibatch of four", False],
            *([f"untrained {seed}", f"Untrained, seed {seed}", True] for seed in range(1, 6)),
        ]
        if probe_run.statistic is not None:
            probe_run.notes = {
                "minibatch": f"The minibatch statistic is {probe_run.statistic:.3g} in groups of four from the sample, "
                "and 0.0001 for an image alone."
            }
        probe_run.save()
    probe_scores = apps.get_model("scoring", "ProbeScores").objects
    rows = list(probe_scores.all())
    for row in rows:
        row.scores = {condition: [score] for condition, score in row.scores.items()}
    probe_scores.bulk_update(rows, ["scores"], batch_size=200)


class Migration(migrations.Migration):
    dependencies = [("scoring", "0006_backend_fields")]

    operations = [migrations.RunPython(describe_scorers), migrations.RunPython(describe_probe_runs)]
