"""Which image set and images a repeated import belongs to."""

from analysis.services.table_import import import_table_image_names, read_image_table
from annotation.importers.parser import read_ratings
from annotation.selectors.labels import LabelSettings
from annotation.services.imports import import_ratings
from tests.support.helpers import make_named_file
from tests.support.stub_results import upload_table


def import_names(project, csv_text, name):
    return import_table_image_names(project, read_image_table(make_named_file(csv_text, name), {}, {}))


def test_import_table_image_names_without_image_column_creates_set_per_file(project):
    for csv_text, name in [("score\n1\n2", "first.csv"), ("score\n3\n4", "second.csv"), ("score\n1\n2", "first.csv")]:
        import_names(project, csv_text, name)
    assert [image_set.name for image_set in project.image_sets.order_by("pk")] == ["first.csv", "second.csv"]


def test_import_table_image_names_with_same_names_reuses_set_under_newest_title(project):
    import_names(project, "image,score\na,1", "first.csv")
    assert import_names(project, "image,score\na,2", "second.csv").name == "second.csv"
    assert project.image_sets.get().name == "second.csv"


def test_repeated_imports_after_one_image_is_removed_and_one_added_cover_new_image(image_set):
    def import_files():
        csv_text = "image,race\n0,white\nnew,black"
        source = import_ratings(image_set, read_ratings(make_named_file(csv_text), {}, {}), LabelSettings())
        return upload_table(image_set, csv_text).rows.count(), source.trials.count()

    assert import_files() == (1, 1)
    image_set.images.filter(path="5.png").delete()
    image_set.images.create(path="new.png")
    assert import_files() == (2, 2)
