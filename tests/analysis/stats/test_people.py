import pandas as pd

from analysis.stats.people import PERSON_INDEX, count_people, link_people


def test_link_people_joins_rows_through_either_identifier():
    identifiers = pd.DataFrame(
        {"person": ["a", "a", "b", None, None, None], "duplicate_group": [None, 7, 7, 8, 8, None]}
    )
    people = link_people(identifiers)
    assert list(pd.factorize(people)[0]) == [0, 0, 0, 1, 1, -1]
    assert count_people(people.to_frame(PERSON_INDEX)) == 3
