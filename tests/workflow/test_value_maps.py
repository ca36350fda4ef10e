"""A table's value map applies to ratings too."""

from analysis.audit_table import build_audit_table
from analysis.services.table_import import read_image_table
from annotation.selectors.labels import LabelSettings
from annotation.selectors.progress import get_interim_agreement
from tests.support.helpers import make_named_file
from tests.support.image_tables import import_table
from tests.support.raters import RaterClient, make_study


def test_table_value_map_applies_to_interim_agreement_and_extremes(image_set):
    study = make_study(image_set, images_per_rater=6, extremes=list(image_set.images.values_list("pk", flat=True)))
    for name, race in zip("abc", ["asian", "pacific_islander", "pacific_islander"], strict=True):
        RaterClient(name).complete_session(race=race)
    assert get_interim_agreement(study)[0][0]["alpha"] != "undefined"
    table_file = read_image_table(
        make_named_file("image,score\n0.png,1\n"), {}, {"race": {"pacific_islander": "asian"}}
    )
    table = import_table(image_set, table_file)
    # Merged, every answer is the same, so there is nothing left to agree about.
    assert get_interim_agreement(study)[0][0]["alpha"] == "undefined"
    rows = build_audit_table(table.scoring, table, None, LabelSettings(), study).rows
    assert set(rows["extremes_plurality"]) == {"asian"}
