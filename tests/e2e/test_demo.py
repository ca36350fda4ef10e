"""The `demo` command, with its real server and workers."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from workflow.demo.portraits import generate_portraits

pytestmark = [pytest.mark.sqlite, pytest.mark.long_running]

# A quarter of the demo's portraits. Rating and scoring them takes most of its time.
PORTRAITS_PER_GROUP = 4
SMALL_DEMO_SCRIPT = f"""
from django.core.management import call_command
from workflow.demo import runner
runner.PORTRAITS_PER_GROUP = {PORTRAITS_PER_GROUP}
runner.MODEL_NAME = "untrained-64"
call_command("demo", "--no-serve")
"""


@pytest.mark.first_use
def test_demo_labels_recover_ground_truth_of_portraits(installation):
    output = installation.run("shell", "--no-imports", "--command", SMALL_DEMO_SCRIPT).stdout
    assert f"password: {installation.password}" in output
    assert re.search(r"Try rating +http://127.0.0.1:8000/s/", output)
    report_directory = Path(re.search(r"Report file +(.+)", output)[1]).parent
    summary = json.loads((report_directory / "summary.json").read_text())
    assert list(summary["caveats"]) == ["Simulated images", "Simulated raters", "Untrained model"]
    assert summary["converged"] == {"colour": True, "ratings": True}

    labels = pd.read_csv(report_directory / "labels.csv", index_col="image")
    portraits = generate_portraits(PORTRAITS_PER_GROUP)
    ground_truth = pd.DataFrame.from_dict(
        {portrait.name: portrait.ground_truth for portrait in portraits}, orient="index"
    )
    is_unambiguous = ground_truth["race"].map(lambda race: isinstance(race, str))
    assert list(labels["answers"]) == [6] * len(portraits)
    assert (labels["race"][is_unambiguous] == ground_truth["race"][is_unambiguous]).mean() > 0.95
    assert (labels["status"][~is_unambiguous] == "low_agreement").mean() > 0.4
    assert labels["skin_tone"].corr(ground_truth["skin_tone"]) > 0.95
    assert str(report_directory) in installation.run("demo", "--no-serve").stdout
