from annotation.selectors import labels
from tests.support.installation import wait_until
from tests.support.raters import RaterClient, make_study


def test_labels_of_large_source_are_stale_on_pages_and_current_in_exports(transactional_db, request, monkeypatch):
    monkeypatch.setattr(labels, "MAX_INLINE_ROW_COUNT", 2)
    # Requested after `transactional_db`, so that the background thread can read their rows.
    client = request.getfixturevalue("owner_client")
    study = make_study(request.getfixturevalue("image_set"), images_per_rater=6)
    for identifier in "ab":
        RaterClient(identifier).complete_session()
    url = study.image_set.get_absolute_url()
    assert "Counting the newest" in client.get(url).text
    wait_until(lambda: "<b>6</b>Too few ratings" in client.get(url).text)
    RaterClient("c").complete_session()
    assert set(labels.get_current_labels(study)["status"]) == {"kept"}
    assert "<b>6</b>Kept" in client.get(url).text
