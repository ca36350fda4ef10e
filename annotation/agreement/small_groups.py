"""Disclosure control for groups of raters."""

from collections import Counter
from collections.abc import Mapping

# A smaller group could identify a person.
MIN_GROUP_SIZE = 3


def select_disclosable_raters(groups_by_rater: Mapping[int, str | None]) -> dict[int, str]:
    """Return the entries of the raters whose group may be shown. The order of `groups_by_rater` must be secret.

    Every group in the result has `MIN_GROUP_SIZE` raters. So have the omitted raters together, if there are any, since
    the total minus the disclosed groups describes them. Raters of the largest group are omitted to reach that size.
    """
    sizes = Counter(group for group in groups_by_rater.values() if group)
    disclosed = {rater: group for rater, group in groups_by_rater.items() if group and sizes[group] >= MIN_GROUP_SIZE}
    omitted_count = len(groups_by_rater) - len(disclosed)
    if not disclosed or not 0 < omitted_count < MIN_GROUP_SIZE:
        return disclosed
    largest_group, largest_size = sizes.most_common(1)[0]
    withheld_count = MIN_GROUP_SIZE - omitted_count
    if largest_size - withheld_count < MIN_GROUP_SIZE:
        withheld_count = largest_size
    withheld_raters = {*[rater for rater, group in disclosed.items() if group == largest_group][:withheld_count]}
    return {rater: group for rater, group in disclosed.items() if rater not in withheld_raters}
