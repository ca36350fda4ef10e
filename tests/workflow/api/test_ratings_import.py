from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.api import create_api_client


def test_ratings_api_with_file_per_rater_and_rules_stores_no_file_name(owner_client, image_set):
    api = create_api_client(User.objects.get(username="member"))

    def post_ratings(**fields):
        files = [
            SimpleUploadedFile(f"{rater}.csv", f"image,skin_tone\n0,{tone}\n1,90".encode())
            for rater, tone in {"kim": 10, "lev": 30}.items()
        ]
        options = {"sliders": ["skin_tone"], "cuts": ["tone=skin_tone:light,50,dark"]}
        return api.post("/api/ratings/", {"image_set": image_set.pk, "file": files, **options, **fields})

    assert "--min-answers 2" in post_ratings().text
    columns = post_ratings(min_answers=2, preview=True).json()["table_mapping"]["columns"]
    assert (columns[1]["role"], columns[1]["minimum"], columns[1]["maximum"]) == ("skin_tone", 10, 90)
    source = post_ratings(min_answers=2).json()
    assert (source["name"], source["min_answers"]) == ("2 files", 2)
    labels = api.get(f"/api/ratings/{source['id']}/labels/").json()["results"]
    assert [(label["skin_tone"], label["tone"]) for label in labels] == [(20, "light"), (90, "dark")]
