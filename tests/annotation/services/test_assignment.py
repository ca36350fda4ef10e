import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.services.table_import import read_image_table
from annotation.models import Study
from annotation.services.assignment import allocate_proportionally
from annotation.services.decisions import record_image_decision
from faceaudit.exceptions import InputError
from tests.support.helpers import import_seeded_images, make_named_file
from tests.support.image_tables import import_table
from tests.support.raters import RaterClient, get_assigned_paths, make_study


def test_assign_trials_with_few_open_slots_gives_full_number_of_images(image_set):
    make_study(image_set, raters_per_image=1, images_per_rater=4)
    assert [RaterClient(identifier).start_session().status_code for identifier in "abc"] == [200, 200, 409]
    assert len(set(get_assigned_paths("b"))) == 4
    assert len({*get_assigned_paths("a"), *get_assigned_paths("b")}) == 6


def test_assign_trials_with_removed_image_omits_it(image_set):
    study = make_study(image_set, images_per_rater=5)
    record_image_decision(study, image_set.images.get(path="2.png"), remove=True, reason="A cat", user=None)
    for identifier in "abc":
        RaterClient(identifier).complete_session()
        assert "2.png" not in get_assigned_paths(identifier)
    assert Study.objects.get().state == "closed"


def test_assign_trials_with_balance_column_stratifies_and_shuffles(project, tmp_path):
    image_set = import_seeded_images(project, tmp_path, [f"{index:02}.png" for index in range(24)])
    with pytest.raises(InputError, match="no column “site”"):
        make_study(image_set, balance_by="site")
    rows = "".join(f"{index:02},{'A' if index < 16 else 'B'}\n" for index in range(24))
    import_table(image_set, read_image_table(make_named_file("image,site\n" + rows), {}, {}))
    make_study(image_set, balance_by="site", images_per_rater=6)
    site_sequences = set()
    for identifier in "abcdefgh":
        RaterClient(identifier).start_session()
        is_site_b = tuple(path >= "16" for path in get_assigned_paths(identifier))
        assert sum(is_site_b) == 2
        site_sequences.add(is_site_b)
    assert len(site_sequences) > 3


@given(st.lists(st.integers(1, 50), min_size=1, max_size=8), st.integers(1, 200), st.integers(0, 1000))
def test_allocate_proportionally_for_any_sizes_is_within_rounding(stratum_sizes, sample_size, seed):
    counts = allocate_proportionally(dict(enumerate(stratum_sizes)), sample_size, random.Random(seed))
    population_size = sum(stratum_sizes)
    expected_total = min(sample_size, population_size)
    assert counts.total() == expected_total
    for stratum, size in enumerate(stratum_sizes):
        assert abs(counts[stratum] - expected_total * size / population_size) < 1
