from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from annotation.agreement.small_groups import select_disclosable_raters


@given(st.lists(st.sampled_from(["a", "a", "b", "c", None]), max_size=20))
def test_select_disclosable_raters_for_any_groups_leaves_no_small_group_or_remainder(groups):
    disclosed = select_disclosable_raters(dict(enumerate(groups)))
    assert all(groups[rater] == group for rater, group in disclosed.items())
    assert all(size >= 3 for size in Counter(disclosed.values()).values())
    assert not disclosed or len(groups) - len(disclosed) not in (1, 2)


def test_select_disclosable_raters_with_one_outsider_keeps_both_large_groups():
    disclosed = select_disclosable_raters(dict(enumerate(["a"] * 10 + ["b"] * 6 + ["c"])))
    assert Counter(disclosed.values()) == {"a": 8, "b": 6}
