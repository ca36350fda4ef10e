from pathlib import PurePath

from django.urls import reverse

from annotation.models import Study, Trial
from annotation.selectors.labels import get_current_labels
from tests.support.answers import make_answers
from tests.support.helpers import get_initial_form_data
from tests.support.raters import RaterClient, make_study


def test_study_edit_after_raters_started_changes_filter_but_not_design(owner_client, study):
    RaterClient("p1").complete_session()
    assert "kept" not in set(get_current_labels(study)["status"])
    url = reverse("edit_study", args=[study.pk])
    owner_client.post(url, get_initial_form_data(owner_client.get(url)) | {"min_answers": 1, "images_per_rater": 5})
    assert list(get_current_labels(study)["status"]).count("kept") == 3
    assert Study.objects.get().images_per_rater == 3


def test_study_detail_with_ratings_shows_coverage_and_agreement(owner_client, image_set):
    study = make_study(image_set, images_per_rater=6, raters_per_image=4)
    for identifier in "ab":
        rater = RaterClient(identifier)
        rater.start_session()
        for trial in rater.trials:
            image_index = int(PurePath(Trial.objects.get(pk=trial["id"]).image.path).stem)
            race = "black" if image_index % 2 else "white"
            rater.put_answer(trial, answers=make_answers(race, 1 + image_index))
        rater.finish_session()
    RaterClient("c").start_session()
    html = owner_client.get(study.get_absolute_url()).text
    assert "<b>1</b>Rating now" in html
    assert "<b>1</b>Raters needed" in html
    assert "<b>20.0 s</b>" in html
    assert "6 images with 2 ratings" in html
    assert "12 of 24" in html
    assert "<td>race</td><td>1.00 (1.00 to 1.00)</td><td>1.00 (1.00 to 1.00)</td>" in html


def test_study_detail_for_direct_link_shows_bare_url_and_platform_setup_link(owner_client, image_set):
    html = owner_client.get(make_study(image_set, completion_code="").get_absolute_url()).text
    assert "/s/faces/</code>" in html
    assert "Anyone with this link can rate" in html
    assert "Run it on Prolific" in html


def test_study_set_state_with_unknown_state_returns_400(owner_client, study):
    assert owner_client.post(reverse("set_study_state", args=[study.pk]), {"state": "done"}).status_code == 400
    assert Study.objects.get().state == "open"
