"""Tests of the report as a document: its first screen, its claims about the run, and its files for a paper."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from django.urls import reverse

from analysis.models import Report
from analysis.report.paper_exports import CaptionedTable, render_bibtex, render_latex_tables
from analysis.report.text_table import ReportRow, ReportTable
from faceaudit.jobs.runner import run_job_chunk
from tests.support.helpers import get_initial_form_data, run_command
from tests.support.stub_results import upload_table


def make_people_table():
    """Two images each of 130 people. Black men score 2 lower, and Asian people are too few to compare."""
    generator = np.random.default_rng(0)
    people = pd.DataFrame(
        {"race": np.repeat(["white", "black", "asian"], [80, 44, 6]), "gender": ["man", "woman"] * 65}
    )
    people["score"] = generator.normal(size=130) - 2 * ((people["race"] == "black") & (people["gender"] == "man"))
    images = people.rename_axis("person").reset_index().loc[np.arange(130).repeat(2)].reset_index(drop=True)
    return images.assign(score=images["score"] + generator.normal(0, 0.1, 260)).rename_axis("image")


@pytest.mark.print_quality
def test_report_of_table_opens_with_result_and_describes_its_computation(run_audit_command, output_directory):
    summary = run_audit_command("--score-name=warm & fair", table=make_people_table())
    page = BeautifulSoup((output_directory / "report.html").read_text(), "html.parser")
    assert "260 images of 130 people" in page.header.text
    assert "the gap by race depends on gender, and Black men stand out most" in page.header.li.text
    assert page.header.img
    assert all(page.find(id=link["href"][1:]) for link in page.nav.find_all("a"))
    assert not re.search(r"Study [12]|Grissom|This needs|p = 0\.000", page.body.text)
    assert page.body.find_all("p")[-1].text.startswith("Not run, for lack of inputs: the line on luminance; ")
    assert set(pd.read_csv(output_directory / "figures/densities.csv")["race"].dropna()) == {"white", "black", "asian"}

    gaps = pd.read_csv(output_directory / "gaps.csv")
    tested = gaps[gaps["tested"]]
    assert list(tested["factor"]) == ["race:gender", "race", "gender"]
    assert list(tested["adjusted_for"]) == ["none", "factors", "factors"]
    assert gaps["finding"].sum() == int(re.match(r"\d+", summary["headlines"][-1])[0])
    assert "in 3 planned contrasts (2 between pairs of groups and 1 of interactions" in summary["methods"]
    assert "The 260 images showed 130 people" in summary["methods"]
    assert not re.search("regress|trees|colour|slope", summary["methods"])
    assert "of 2 groups" in summary["checks"]["planning"]
    assert summary["pilot"]["images_per_person"] == 2

    word_gaps = pd.DataFrame(
        [cell.text for cell in row.find_all("td")]
        for row in BeautifulSoup((output_directory / "tables.html").read_text(), "html.parser")("tbody")[1]("tr")
    )
    assert set(word_gaps[0]) == set(tested["comparison"])
    assert r"in ``warm \& fair'' score" in (output_directory / "tables.tex").read_text()
    widths = [
        float(re.search(rb"/MediaBox \[ 0 0 (\S+)", (output_directory / f"figures/{name}.pdf").read_bytes())[1]) / 72
        for name in ("overview", "overview_one_column")
    ]
    assert widths == pytest.approx([7, 3.4])


def test_report_with_true_label_and_no_score_gives_error_rates_and_reproduces(run_audit_command, output_directory):
    is_correct = np.repeat([True, False, True, False], [98, 2, 30, 20])
    table = pd.DataFrame({"race": np.repeat(["white", "black"], [100, 50]), "gender": ["man", "woman"] * 75})
    table["guess"] = table["gender"].where(is_correct, table["gender"].map({"man": "Female", "woman": "Male"}))
    summary = run_audit_command("--true-label=gender", "--prediction=guess", table=table.rename_axis("image"))
    assert (
        summary["headlines"][0]
        == "The accuracy was 98.0% for faces labelled as White and 60.0% for faces labelled as Black, at the same "
        "mix of gender."
    )
    assert "whether the prediction (guess) agreed with gender" in summary["methods"]
    assert "computed elsewhere" not in summary["methods"]
    assert pd.read_csv(output_directory / "groups.csv")["mean"][:2].tolist() == [0.6, 0.98]
    assert "results agree with the bundle" in run_command("reproduce", output_directory / "bundle.zip")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "Choose scores to audit"),
        ({"outcomes": ["mood"]}, "must be numeric or have two values"),
        ({"outcomes": ["age"], "groups": ["age"]}, "age is an outcome"),
        ({"outcomes": ["age"], "predictors": ["mood"]}, "mood"),
        ({"outcomes": ["age"], "score_type": "binary"}, "Binary scores must be 0 or 1"),
        ({"outcomes": ["age"], "groups": ["mood"], "baselines": "mood=glad"}, "cannot be the baseline"),
    ],
)
def test_report_form_with_settings_that_cannot_work_refuses_them(owner_client, image_set, fields, message):
    paths = list(image_set.images.values_list("path", flat=True))
    upload_table(
        image_set, pd.DataFrame({"image": paths, "age": range(20, 26), "mood": list("abcabc")}).to_csv(index=False)
    )
    url = reverse("new_report", args=[image_set.pk])
    response = owner_client.post(url, get_initial_form_data(owner_client.get(url)) | fields)
    assert message in BeautifulSoup(response.text, "html.parser").select_one(".errorlist, .fa-error").text
    assert not Report.objects.exists()
    assert not image_set.scorings.exists()


def test_report_api_with_table_outcome_and_no_scoring_names_its_download(owner_client, image_set):
    paths = list(image_set.images.values_list("path", flat=True))
    table = upload_table(
        image_set, pd.DataFrame({"image": paths, "age": range(20, 26)}).to_csv(index=False), "ages.csv"
    )
    fields = {"table": table.pk, "outcomes": ["age"], "skin_images": 0, "against": "red", "draws": 100}
    created = owner_client.post("/api/reports/", json.dumps(fields), content_type="application/json").json()
    run_job_chunk(created["job"])
    response = owner_client.get(reverse("download_report", args=[created["id"]]))
    assert re.search(rf"report-{created['id']}-audit-of-.*ages-csv.*-age\.html", response["Content-Disposition"])
    assert Report.objects.get().summary["score"]["mean"] == 22.5


def test_render_latex_tables_with_markup_in_cells_keeps_it_text():
    table = ReportTable(["Group", "Gap"], [ReportRow([r"[a] \input{x} 5%_&", "−0.5"])])
    latex = render_latex_tables([CaptionedTable("Gaps.", table)])
    assert r"{[}a] \textbackslash{}input\{x\} 5\%\_\& & $-$0.5 \\" in latex
    assert r"\begin{tabular}{lr}" in latex


def test_render_bibtex_with_hub_model_cites_its_revision():
    scorer = {"name": "hf:lab/my_model@abc1234", "revision": "abc1234def", "weights_sha256": "f" * 64}
    bibtex = render_bibtex({"versions": {"faceaudit": "1.2"}, "scorer": scorer})
    assert "url = {https://huggingface.co/lab/my_model/tree/abc1234def}" in bibtex
    assert bibtex.count("{") == bibtex.count("}")


def test_report_with_filter_on_other_question_compares_its_groups(run_audit_command, output_directory, tmp_path):
    moods = ["calm", "tense"] * 12
    rows = [f"{image},{rater},mood,{mood}" for image, mood in enumerate(moods) for rater in "abc"]
    (tmp_path / "ratings.csv").write_text("\n".join(["image,rater,question,value", *rows]))
    table = pd.DataFrame({"score": np.random.default_rng(0).normal([0, 5] * 12)}).rename_axis("image")
    summary = run_audit_command("--ratings", tmp_path / "ratings.csv", "--filter-question=mood", table=table)
    assert re.match(r"Faces with mood “tense” scored 1\.\d\d SD higher than", summary["headlines"][0])
    assert "a median of 3 times on mood" in summary["methods"]
    assert "results agree with the bundle" in run_command("reproduce", output_directory / "bundle.zip")
