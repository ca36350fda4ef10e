import pytest
from django.urls import reverse

from tests.support.helpers import import_seeded_images
from tests.support.imports import ImportPageDriver

TABLE = "id,race,score\n1,east_asian/white,3\n2,white,4"
DESCRIPTION = {"label_source": "self-reported", "score_name": "trust", "higher_means": "more trusted"}


@pytest.fixture
def image_set(project, tmp_path):
    return import_seeded_images(project, tmp_path / "faces", ["men/01_a.png", "men/01_b.png", "women/02_a.png"])


def test_table_upload_with_file_pattern_previews_groups_and_stores_description(owner_client, image_set):
    page = ImportPageDriver(owner_client, "upload_table", image_set)
    assert "the column mapping person=id" in page.preview(TABLE)
    preview = page.preview(choices={"id": "Person shown"}, file_pattern="{person}_*", **DESCRIPTION)
    assert "file-name pattern {person}_*</td><td>person</td>" in preview
    assert "<td>race: East Asian/White</td><td>2</td>" in preview
    assert "Its groups are self-reported" in page.confirm()
    assert image_set.tables.values(*DESCRIPTION).get() == DESCRIPTION


def test_path_field_page_with_renamed_values_stores_value_map(owner_client, image_set):
    page = ImportPageDriver(owner_client, "use_file_names", image_set)
    assert "gender: Group 01" in page.preview(file_pattern="{gender}_*")
    page.preview(choices={"“01” in {gender}": "Man", "“02” in {gender}": "Woman"})
    page.confirm()
    assert image_set.tables.get().merges == {"gender": {"01": "man", "02": "woman"}}


@pytest.mark.parametrize(
    ("url_name", "form", "expected"),
    [
        ("use_file_names", {"file_pattern": "{person}_*"}, ["01", "01", "02"]),
        ("use_folders", {"folder_pattern": "gender"}, ["man", "man", "woman"]),
    ],
)
def test_path_field_page_without_table_stores_after_preview(owner_client, image_set, url_name, form, expected):
    url = reverse(url_name, args=[image_set.pk])
    form = form | {"label_source": "perceived"}
    state = owner_client.post(url, form).context["state"]
    assert not image_set.tables.exists()
    owner_client.post(url, form | {"confirmed": state.fingerprint})
    table = image_set.tables.get()
    assert [row.cells[0] for row in table.rows.order_by("image__path")] == expected
    assert table.label_source == "perceived"
