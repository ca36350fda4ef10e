"""The Python API in a user's own process: a script beside modules named like our packages, and the example notebook."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from nbclient import NotebookClient

from faceaudit._isolated import PACKAGE_NAMES, PREFIX

CHECKOUT = Path(__file__).parents[3]
USER_SCRIPT = """
import sys
import scoring
import faceaudit
assert not {"pandas", "numpy", "django"} & set(sys.modules)

import pandas as pd
result = faceaudit.run_audit(pd.read_csv("table.csv"), groups=["gender"], person="who", name="table.csv")
result.save("report")

from PIL import Image
assert faceaudit.score_images([Image.new("RGB", (4, 4))], scoring.score)["score"].tolist() == [2]

import annotation
from django.conf import settings
assert (annotation.OWNER, sys.modules["scoring"]) == ("user", scoring)
assert not settings.configured
assert not {"analysis", "pymc", "torch", "matplotlib.pyplot"} & set(sys.modules)
"""
USER_MODULES = {
    "analysis.py": USER_SCRIPT,
    "scoring.py": "def score(images):\n    import workflow\n    return [workflow.SCORE for _ in images]",
    "annotation.py": "OWNER = 'user'",
    "workflow.py": "SCORE = 2",
}


def link_wheel_layout(directory):
    (directory / "faceaudit").mkdir(parents=True)
    for name in PACKAGE_NAMES:
        (directory / name).symlink_to(CHECKOUT / name)
    for path in [*(CHECKOUT / "faceaudit").iterdir(), CHECKOUT / "templates"]:
        (directory / "faceaudit" / path.name).symlink_to(path)


def test_user_script_named_analysis_saves_same_report_as_command(run_audit_command, output_directory, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"score": rng.normal(size=80).round(6), "gender": ["F", "M"] * 40, "who": np.arange(80) % 50})
    table.loc[table["gender"] == "F", "score"] += 2
    script_directory = tmp_path / "script"
    script_directory.mkdir()
    table.to_csv(script_directory / "table.csv", index=False)
    for name, source in USER_MODULES.items():
        (script_directory / name).write_text(source)
    link_wheel_layout(tmp_path / "site")
    environment = {key: value for key, value in os.environ.items() if key != "DJANGO_SETTINGS_MODULE"}
    environment |= {"PYTHONPATH": str(tmp_path / "site"), "FACEAUDIT_HOME": str(tmp_path / "home")}

    subprocess.run([sys.executable, "analysis.py"], cwd=script_directory, env=environment, check=True, timeout=120)

    expected = run_audit_command(
        "--table", script_directory / "table.csv", "--group", "gender", "--column", "person=who"
    )
    report_directory = script_directory / "report"
    for name in ("gaps.csv", "groups.csv", "scores.csv", "audit_table.csv", "tables.tex"):
        assert (report_directory / name).read_text() == (output_directory / name).read_text(), name
    summary = json.loads((report_directory / "summary.json").read_text())
    assert summary | {"provenance": None} == expected | {"provenance": None}
    assert summary["provenance"].keys() == expected["provenance"].keys()
    assert not (tmp_path / "home").exists()


def test_isolated_numba_function_has_its_own_cache_file():
    name = "scoring.backends.stylegan.cpu.kernels"
    cache_paths = [
        {value._cache._cache_file._index_path for value in vars(module).values() if hasattr(value, "py_func")}
        for module in map(importlib.import_module, (name, PREFIX + name))
    ]

    assert cache_paths[0]
    assert cache_paths[0].isdisjoint(cache_paths[1])


def test_example_notebook_runs_and_displays_findings_and_figures(tmp_path, monkeypatch):
    notebook = nbformat.read(CHECKOUT / "docs" / "example.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell("import sys; assert 'pymc' not in sys.modules"))
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))

    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.output_type == "stream" and "Warning" in output.text] == []
    displays = [output.data for output in outputs if "data" in output]
    (result_html,) = [data["text/html"] for data in displays if "Findings in full" in data.get("text/html", "")]
    assert "Simulated data" in result_html
    assert "studio" in result_html.lower()
    assert any("image/png" in data for data in displays)
