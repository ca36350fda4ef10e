import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support.api import create_api_client
from tests.support.helpers import import_seeded_images

TABLE = "id,race,score\n1,east_asian/white,3\n2,white,4"
DESCRIPTION = {"label_source": "self-reported", "score_name": "trust", "higher_means": "more trusted"}


@pytest.fixture
def image_set(project, tmp_path):
    return import_seeded_images(project, tmp_path / "faces", ["men/01_a.png", "men/01_b.png", "women/02_a.png"])


def test_tables_api_with_patterns_returns_description_and_groups(owner_client, image_set):
    api = create_api_client(User.objects.get(username="member"))
    target = {"image_set": image_set.pk}
    form = {"file": SimpleUploadedFile("t.csv", TABLE.encode()), "file_pattern": "{person}_*", "columns": ["person=id"]}
    assert api.post("/api/tables/", target | form | DESCRIPTION).json().items() >= DESCRIPTION.items()
    preview = api.post("/api/tables/from-folders/", target | {"pattern": "gender", "preview": True}).json()
    assert {"column": "gender", "code": "man", "name": "men", "image_count": 2} in preview["groups"]
    assert list(preview["examples"]) == ["man", "woman"]
    table = api.post("/api/tables/from-file-names/", target | {"pattern": "*_{view}"}).json()
    assert table.items() >= (DESCRIPTION | {"columns": ["person", "race", "score", "view"]}).items()


def test_tables_api_with_reading_fields_and_two_files_previews_mapping(owner_client, image_set):
    api = create_api_client(User.objects.get(username="member"))
    rows = ["01_a,-9,lab,x\n01_b,2,web,x", "02_a,3,lab,x"]
    files = [SimpleUploadedFile(f"{i}.csv", f"image,score,site,note\n{text}".encode()) for i, text in enumerate(rows)]
    fields = {"missing": ["-9"], "where": ["site=lab"], "ignore_columns": ["note"], "preview": True}
    preview = api.post("/api/tables/", {"image_set": image_set.pk, "file": files, **fields}).json()
    mapping = preview["table_mapping"]
    assert (mapping["row_count"], mapping["skipped_row_counts"]) == (2, {"filtered row": 1})
    roles = [(column["role"], column["missing_count"]) for column in mapping["columns"]]
    assert roles == [("image", 0), ("score", 1), ("metadata", 0), ("", 0)]
    assert "no group column" in preview["warnings"][0]
