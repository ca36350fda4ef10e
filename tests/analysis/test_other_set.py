"""A report that compares the make-up of two sets, through the form, the API and the command."""

import zipfile

import pandas as pd
import pytest
from django.core.management import CommandError
from django.urls import reverse

from analysis.models import Report, SetSources
from analysis.options import AnalysisOptions
from analysis.report.checks.set_comparison_bundle import list_set_differences
from analysis.services.reports import request_probes, request_report
from analysis.snapshot import load_report_inputs
from annotation.importers.parser import read_ratings
from annotation.selectors.labels import LabelSettings
from annotation.services.imports import import_ratings
from faceaudit.exceptions import InputError
from faceaudit.images.services.imports import import_image_names
from faceaudit.projects.models import Project
from tests.support.helpers import get_initial_form_data, make_named_file, run_command
from tests.support.stub_results import store_stub_scores, upload_table
from workflow.deletion_plan import plan_deletion
from workflow.services.deletion import delete_object


@pytest.fixture
def scoring(image_set):
    upload_table(image_set, "image,race\n0,white\n1,black")
    return store_stub_scores(image_set)


@pytest.fixture
def other(project):
    """A set with no files and no scores, in which a and b show one person."""
    other_set = import_image_names(project, "training", ["a", "b", "c"])
    table = upload_table(other_set, "image,person,gender\na,x,man\nb,x,man\nc,y,woman")
    ratings_file = read_ratings(make_named_file("image,rater,race\na,1,white\nc,1,pacific_islander"), {}, {})
    return SetSources(other_set, table, import_ratings(other_set, ratings_file, LabelSettings(), inline=True))


def request_comparison(scoring, other, label_settings=None):
    return request_report(scoring, scoring.image_set.newest_table, None, AnalysisOptions(), label_settings, other=other)


def test_report_form_and_api_with_other_set_use_its_newest_labels(owner_client, scoring, other):
    url = reverse("new_report", args=[scoring.image_set_id])
    owner_client.post(url, get_initial_form_data(owner_client.get(url)) | {"other_set": other.image_set.pk})
    report = Report.objects.latest("pk")
    assert report.other_sources == request_probes(report).other_sources == other

    def post(**fields):
        return owner_client.post("/api/reports/", {"scoring": scoring.pk, **fields}, content_type="application/json")

    body = post(other_set=other.image_set.pk, other_table=None).json()
    assert [body["other_set"], body["other_table"], body["other_source"]] == [other.image_set.pk, None, other.source.pk]
    assert "need other_set" in post(other_table=other.table.pk).text
    assert "is not a scale" in post(traits=["warmth"]).text


def test_request_report_with_unusable_other_set_names_cause(scoring, other):
    foreign_set = import_image_names(Project.get_or_create_by_name("foreign"), "foreign", ["a"])
    cases = {
        "same project": SetSources(foreign_set, None, None),
        "same images": SetSources(scoring.image_set, None, None),
        "must belong to it": other._replace(table=scoring.image_set.newest_table),
        "nothing to compare": other._replace(source=None),
    }
    for message, sources in cases.items():
        with pytest.raises(InputError, match=message):
            request_comparison(scoring, sources)


def test_load_report_inputs_with_other_set_links_people_merges_groups_and_labels_simulation(scoring, other):
    other.source.simulated = True
    other.source.save()
    report = request_comparison(scoring, other, LabelSettings(merges={"race": {"pacific_islander": "asian"}}))
    inputs = load_report_inputs(report)
    people = inputs.compared_sets[1].people
    assert people["a"] == people["b"] != people["c"]
    assert sorted(inputs.compared_sets[1].trials["race"]) == ["asian", "white"]
    assert "Simulated raters" in inputs.caveats
    assert inputs.provenance["other_set"]["name"] == "training"
    assert not report.outdated
    other.source.increment_revision()
    assert Report.objects.get(pk=report.pk).outdated


def test_delete_object_of_other_set_deletes_comparing_report(owner_client, project, scoring, other):
    report = request_comparison(scoring, other)
    for target in (*other, other.image_set.images.first()):
        assert list(plan_deletion(target).reports) == [report]
    delete_object(other.image_set, project.memberships.get().user)
    assert not Report.objects.filter(pk=report.pk).exists()


def test_audit_with_other_ratings_of_same_names_finds_difference_and_reproduces(
    run_audit_command, output_directory, tmp_path
):
    table = pd.DataFrame({"score": range(80), "race": ["white"] * 76 + ["black"] * 4}).rename_axis("image")
    answers = [(image, rater, "white" if image < 48 else "black") for image in range(80) for rater in "abc"]
    pd.DataFrame(answers, columns=["image", "rater", "race"]).to_csv(tmp_path / "training.csv", index=False)
    summary = run_audit_command("--other-ratings", tmp_path / "training.csv", table=table)
    assert summary["checks"]["sets"].startswith(
        "The make-up of “table.csv” differs from that of “training.csv”: the share with race “Black” is 5.0% against "
        "40.0%, a difference of −35.0 points"
    )
    assert "different kinds of source" in summary["checks"]["sets"]
    assert (output_directory / "figures/set_make_up.png").exists()
    assert "comparison of the two sets" in run_command("reproduce", output_directory / "bundle.zip")
    with zipfile.ZipFile(output_directory / "bundle.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["set_images.csv"] = b"\n".join(members["set_images.csv"].splitlines()[:-10])
    assert "race white: estimate_2 was 0.6 and is now" in list_set_differences(members)[0]
    with pytest.raises(CommandError, match="--other-column needs --other-table"):
        run_audit_command("--other-column", "race=eth", table=table)
