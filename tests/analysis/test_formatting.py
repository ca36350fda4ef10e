import pandas as pd

from analysis.formatting import format_interval, format_number, label_contrasts
from analysis.stats.comparisons import Contrast


def test_format_number_rounds_to_given_precision():
    assert format_number(154.8512, 2.4) == "154.9"
    assert format_number(-0.0039712, 0.00056) == "−0.00397"
    assert format_number(1234.5, 100) == "1,234"


def test_format_number_rounded_to_zero_has_no_sign():
    assert format_number(-0.001, 0.1) == "0.00"


def test_format_interval_with_bound_near_zero_keeps_it_nonzero():
    assert format_interval(0.0004, 0.0731) == "0.0004 to 0.073"


def test_label_contrasts_returns_gaps_csv_labels_in_same_column_order():
    contrasts = [
        Contrast("race", "black", "white"),
        Contrast("hair_category", "long", "short", within=(("race", "asian"), ("gender", "man"))),
        Contrast("test_site", "b", "a"),
        Contrast("race", "black", "", crossed_with=("gender", "man", "woman")),
    ]
    table = pd.DataFrame(
        {
            "factor": "",
            "level": "",
            "baseline": "",
            "contrast": contrasts,
            "standout": [()] * 4,
            "held_factors": [()] * 4,
        }
    )
    labelled = label_contrasts(table)
    assert list(labelled.columns) == ["factor", "level", "baseline", "comparison", "standout", "held_factors"]
    assert list(labelled.iloc[-1, 1:3]) == ["black:man", "others:woman"]
    assert list(labelled["factor"]) == ["race", "hair_category within asian, man", "test_site", "race:gender"]
    assert list(labelled["comparison"]) == [
        "Black − White",
        "Asian men: long − short hair",
        "Test site: b − a",
        "(Black − others) × (men − women)",
    ]
