"""Tests of the report pages: drill-down, downloads, and the forms that request reports and studies."""

import re

import pandas as pd
import pytest
from django.urls import reverse

from analysis.models import Report
from analysis.options import AnalysisOptions
from analysis.selectors import read_report_file
from analysis.services.reports import request_report
from annotation.models import Study, Trial
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.jobs.runner import run_job_chunk
from faceaudit.tables.models import ImageTable
from tests.support.answers import make_answers
from tests.support.audit_tables import simulate_audit_table
from tests.support.helpers import get_initial_form_data, read_csv, write_seeded_images
from tests.support.raters import RaterClient
from tests.support.reports import get_drilldown_urls, get_listed_paths
from workflow.orchestration import schedule_pending_work


@pytest.fixture
def table():
    return simulate_audit_table(48).assign(race=["white", "black"] * 24).drop(columns=["gender", "hair_category"])


@pytest.fixture
def report(run_audit_command, project, table, tmp_path):
    image_directory = write_seeded_images(tmp_path / "faces", table.index)
    run_audit_command("--images", image_directory, "--project=test", "--chains=2", "--draws=1000", table=table)
    return Report.objects.get()


def test_report_document_links_each_group_bin_and_extreme_to_its_images(owner_client, report, table, output_directory):
    urls = get_drilldown_urls(owner_client, report)
    paths_by_query = {query: get_listed_paths(owner_client, url) for query, url in urls.items()}
    ranked_paths = list(table.sort_values("score").index)
    assert paths_by_query["top=12"] == ranked_paths[::-1][:12]
    assert paths_by_query["bottom=12"] == ranked_paths[:12]
    assert set(paths_by_query["is.race=black&kept=1"]) == set(table.index[table["race"] == "black"])
    figures_by_prefix = {"in.score": "colour_histogram", "in.luminance": "distribution", "is.race": "tone_and_redness"}
    for prefix, figure_name in figures_by_prefix.items():
        counts = [len(paths) for query, paths in paths_by_query.items() if query.startswith(prefix) and "in." in query]
        assert counts == list(pd.read_csv(output_directory / f"figures/{figure_name}.csv")["images"])
        assert sum(counts) == 48
    assert owner_client.get(reverse("report_images", args=[report.pk]), {"in.score": "x"}).status_code == 404
    # The published files link only within the page, and do not include the files that serve requests.
    assert not re.search('href="[^#]', (output_directory / "report.html").read_text())
    assert not (output_directory / "web").exists()


def test_report_without_faces_omits_only_face_figures(
    owner_client, report, table, run_audit_command, output_directory, tmp_path
):
    url = reverse("download_report", args=[report.pk])
    with_faces = owner_client.get(url).text
    without_faces = owner_client.get(f"{url}?no-faces").text
    assert with_faces.count("<img") == without_faces.count("<img") + 1
    assert "sheets of faces" in with_faces
    assert "sheets of faces" not in without_faces
    assert owner_client.get(f"/api/reports/{report.pk}/html/").text == with_faces
    assert owner_client.get(f"/api/reports/{report.pk}/html/?no-faces").text == without_faces

    run_audit_command("--images", tmp_path / "faces", "--no-faces", table=table[["score"]])
    assert "sheets of faces" not in (output_directory / "report.html").read_text()
    assert not list(output_directory.glob("figures/extreme_faces*"))


def test_rate_extremes_once_rated_counts_races_at_each_end_and_keeps_groups(owner_client, report, table, project):
    url = reverse("rate_extremes", args=[report.pk])
    form_data = {"size": 3, "consent": "Yes?", "raters_per_image": 3, "images_per_rater": 6}
    owner_client.post(url, get_initial_form_data(owner_client.get(url)) | form_data)
    study = Study.objects.get()
    ranked_paths = list(table.sort_values("score").index)
    assert set(study.pool.values_list("image__path", flat=True)) == {*ranked_paths[:3], *ranked_paths[-3:]}
    with pytest.raises(InputError, match="cover only the extremes"):
        request_report(report.scoring, report.table, study, AnalysisOptions())

    owner_client.post(reverse("set_study_state", args=[study.pk]), {"state": "open"})
    for rater_id in "abc":
        rater = RaterClient(rater_id, study.slug)
        rater.start_session()
        for trial in rater.trials:
            is_top = Trial.objects.get(pk=trial["id"]).image.path in ranked_paths[-3:]
            rater.put_answer(trial, answers=make_answers("asian" if is_top else "black"))
        rater.finish_session()
    schedule_pending_work(project)
    new_report = Report.objects.latest("pk")
    run_job_chunk(new_report.job_id)
    new_report.refresh_from_db()
    counts = read_csv(read_report_file(new_report, "figures/extreme_make_up.csv")).set_index("race")
    assert counts.to_dict() == {"top": {"asian": 3, "black": 0}, "bottom": {"asian": 0, "black": 3}}
    assert new_report.summary["counts"]["kept"] == 48


def test_report_create_validates_inputs_and_stores_each_option(owner_client, report, project):
    url = reverse("new_report", args=[report.scoring.image_set_id])
    initial_data = get_initial_form_data(owner_client.get(url))
    assert "chains" in owner_client.post(url, initial_data | {"chains": 1}).context["form"].errors
    other_set = ImageSet.objects.create(project=project, name="other")
    with pytest.raises(InputError, match="must belong to the same image set"):
        request_report(report.scoring, ImageTable(image_set=other_set), None, AnalysisOptions())

    options = {"groups": ["race"], "predictors": ["skin_tone"], "against": "red", "baselines": "race=Black", "seed": 5}
    assert owner_client.post(url, initial_data | options).status_code == 302
    new_report = Report.objects.latest("pk")
    assert AnalysisOptions(**new_report.options) == AnalysisOptions(**options | {"baselines": {"race": "Black"}})

    # Its job has not run, so it has no files.
    for url_name in ("report_document", "download_report", "download_report_files", "download_bundle", "report_images"):
        assert owner_client.get(reverse(url_name, args=[new_report.pk])).status_code == 404
