"""The manual's example script, against a real server."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.support.helpers import write_seeded_images


@pytest.mark.sqlite
def test_api_example_from_upload_writes_report_and_labels(installation, tmp_path):
    image_directory = write_seeded_images(tmp_path / "faces", ["a/1.png", "b/1.png", "b/2.png"])
    (tmp_path / "r.csv").write_text("image,race\n" + "a/1.png,Asian\nb/1.png,Black\n" * 3)
    token = installation.run("token").stdout.split()[-1]
    script = Path(__file__).parents[2] / "docs" / "api_example.py"
    arguments = [installation.serve(), image_directory, tmp_path / "r.csv", "untrained-64", tmp_path / "out"]
    environment = installation.environment | {"FACEAUDIT_TOKEN": token}
    output = subprocess.check_output([sys.executable, script, *arguments], env=environment, text=True, timeout=240)
    assert "6 answers, on race." in output
    assert "Untrained model" in output
    assert "Whom does untrained-64 favour?" in (tmp_path / "out" / "report.html").read_text()
    labels = pd.read_excel(tmp_path / "out" / "labels.xlsx", index_col="image")
    assert labels["race"].to_dict() == {"a/1.png": "asian", "b/1.png": "black"}
