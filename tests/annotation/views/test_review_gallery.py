from django.urls import reverse

from annotation.questions import Question
from tests.support.raters import RaterClient, make_study
from tests.support.studies import MOOD_QUESTION, add_rater, make_custom_study


def test_review_gallery_after_image_decisions_filters_by_status_and_logs_user(owner_client, image_set):
    study = make_study(image_set, images_per_rater=6)
    for identifier, race in zip("abc", ["asian", "asian", "white"], strict=True):
        RaterClient(identifier).complete_session(race=race)
    decision_url = reverse("decide_on_image", args=[study.pk, image_set.images.get(path="3.png").pk])

    def list_paths(**filters):
        cards = owner_client.get(reverse("review", args=[study.pk]), filters).context["cards"]
        return [card["image"].path for card in cards]

    assert owner_client.post(decision_url, {"action": "remove", "reason": ""}).status_code == 400
    card_html = owner_client.post(decision_url, {"action": "remove", "reason": "<b>Two faces"}).text
    assert "Asian&nbsp;<b>2</b>, White&nbsp;<b>1</b>" in card_html
    assert "by member.</span> 3.png: removed. &lt;b&gt;Two faces" in card_html
    assert list_paths(status="removed") == ["3.png"]
    assert len(list_paths(status="kept", group="asian")) == 5
    assert list_paths(group="white") == []
    owner_client.post(decision_url, {"action": "restore", "reason": "Only one"})
    assert (list_paths(status="removed"), study.decisions.count()) == ([], 2)


def test_image_decision_with_status_filter_returns_current_counts(owner_client, image_set):
    study = make_custom_study(image_set, [MOOD_QUESTION], filter_question="mood", images_per_rater=6)
    for identifier, mood in zip("abc", ["sad", "sad", "calm"], strict=True):
        add_rater(study, identifier, {"mood": mood})
    url = f"/admin/ratings/{study.pk}/review/"
    page = owner_client.get(url).text
    assert "Kept 6" in page and "Sad&nbsp;<b>2</b>, Calm&nbsp;<b>1</b>" in page
    assert f'href="/admin/study/{study.pk}/">Back to the study' in page
    decision_url = f"{url}{image_set.images.first().pk}/?status=kept"
    update = owner_client.post(decision_url, {"action": "remove", "reason": "A cat"}).text
    assert "Kept 5" in update and "Removed by a researcher 1" in update and "Sad 5" in update
    assert f'href="{url}?"' in update


def test_review_gallery_with_numeric_options_separates_them_from_their_counts(owner_client, image_set):
    question = Question("tone", "choice", "Which tone?", options=[["1", "1"], ["8", "8"]])
    study = make_custom_study(image_set, [question], filter_question="tone", images_per_rater=6)
    add_rater(study, "a", {"tone": "8"})
    page = owner_client.get(reverse("review", args=[study.pk])).text
    assert "“8” 6" in page and "“8”&nbsp;<b>1</b>" in page
