"""Tests of the replication bundle and the `reproduce` command."""

import hashlib
import io
import json
import zipfile

import arviz
import pandas as pd
import pytest
from django.core.management import CommandError

from tests.support.audit_tables import simulate_audit_table
from tests.support.helpers import build_zip, run_command


def edit_csv(content, expression):
    return pd.read_csv(io.BytesIO(content)).eval(expression).to_csv(index=False).encode()


def test_bundle_of_rated_table_reproduces_omits_raters_and_detects_changes(
    run_audit_command, output_directory, tmp_path
):
    table = simulate_audit_table(80).drop(columns="race").assign(worker="SECRET-ID")
    races = {image: "black" if len(image) % 2 else "white" for image in table.index}
    rows = [f"{image},SECRET-{rater},race,{race}" for image, race in races.items() for rater in "abc"]
    ratings_path = tmp_path / "ratings.csv"
    ratings_path.write_text("\n".join(["image,rater,question,value", *rows]))
    run_audit_command("--ratings", ratings_path, "--chains=2", "--draws=1000", table=table)

    with zipfile.ZipFile(output_directory / "bundle.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
        draws = arviz.from_netcdf(archive.extract("colour_posterior.nc", tmp_path)).posterior["red"]
    html = (output_directory / "report.html").read_bytes()
    assert not any(b"SECRET" in content for content in [*members.values(), html])
    assert draws.shape == (2, 1000)
    assert float(draws.mean()) == pytest.approx(pd.read_csv(output_directory / "posteriors.csv")["mean"][1])
    assert "agree with the bundle: 80 images, " in run_command("reproduce", output_directory / "bundle.zip")

    def reproduce_with_member(name, content, *, update_checksum=True, **manifest_changes):
        manifest = json.loads(members["manifest.json"]) | manifest_changes
        if update_checksum:
            manifest["sha256"][name] = hashlib.sha256(content).hexdigest()
        path = tmp_path / "edited.zip"
        path.write_bytes(build_zip(members | {name: content, "manifest.json": json.dumps(manifest)}))
        return run_command("reproduce", path)

    # Another seed simulates another machine, on which the chains take other paths.
    reseeded_summary = members["summary.json"].replace(b'"seed": 0', b'"seed": 7')
    assert "agree with" in reproduce_with_member("summary.json", reseeded_summary)
    with pytest.raises(CommandError, match=r"race \w+ \w+ colour: mean was"):
        reproduce_with_member("gaps.csv", edit_csv(members["gaps.csv"], "mean = mean + 9"))
    with pytest.raises(CommandError, match="has format 1, which no release of faceaudit wrote"):
        reproduce_with_member("gaps.csv", members["gaps.csv"], format=1)
    with pytest.raises(CommandError, match="has format 99, of a later faceaudit"):
        reproduce_with_member("gaps.csv", members["gaps.csv"], format=99)
    edited_table = edit_csv(members["audit_table.csv"], "score = score + red / 10")
    with pytest.raises(CommandError, match="has been changed"):
        reproduce_with_member("audit_table.csv", edited_table, update_checksum=False)
    with pytest.raises(CommandError, match=r"(?s)do not agree.*colour red: mean was"):
        reproduce_with_member("audit_table.csv", edited_table)
    with pytest.raises(CommandError, match="not a faceaudit replication bundle"):
        run_command("reproduce", ratings_path)
