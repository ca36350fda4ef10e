import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from sklearn.metrics import accuracy_score

from analysis.options import AnalysisOptions
from analysis.stats.outcomes import derive_outcomes
from faceaudit.exceptions import InputError
from scoring.backends.base import Outcome


def derive_values(columns, **options):
    derived = derive_outcomes(pd.DataFrame(columns), [Outcome()], AnalysisOptions(**options))
    return pd.DataFrame({source.outcome.name: source.values for source in derived})


@pytest.mark.parametrize("options", [{"prediction": "predicted"}, {"decision_threshold": "0.5"}])
def test_derive_outcomes_with_true_label_matches_fairlearn_by_group(options):
    generator = np.random.default_rng(0)
    is_positive, groups = generator.random(200) < 0.4, generator.choice(["a", "b"], 200)
    scores = generator.normal(is_positive)
    columns = {"truth": np.where(is_positive, "Yes", "no"), "score": scores, "predicted": 1.0 * (scores >= 0.5)}
    functions = {
        "accuracy": accuracy_score,
        "false positive rate": metrics.false_positive_rate,
        "false negative rate": metrics.false_negative_rate,
        "selection rate": metrics.selection_rate,
    }
    expected = metrics.MetricFrame(
        metrics=functions, y_true=is_positive, y_pred=scores >= 0.5, sensitive_features=groups
    )
    rates = derive_values(columns, true_label="truth", **options).groupby(groups).mean()
    assert list(rates) == list(functions)
    assert rates.to_numpy() == pytest.approx(expected.by_group.to_numpy(float))


def test_derive_outcomes_with_group_as_true_label_gives_accuracy_across_spellings():
    columns = {"gender": ["man", "woman", "woman", None], "guess": ["Male", "Female", "Male", "Male"]}
    values = derive_values(columns, true_label="gender", prediction="guess", positive_label="female")
    assert values.fillna(-1).to_dict("list") == {"accuracy": [1, 1, 0, -1]}


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.5", "2", "-3", None], {}, [1.5, 2, -3, -9]),
        (["TRUE", "false", "False", None], {}, [1, 0, 0, -9]),
        ([1, 2, 2, 1], {}, [0, 1, 1, 0]),
        (["calm", "tense", "Tense", None], {}, [0, 1, 1, -9]),
        (["calm", "tense", "sad", None], {"positive_label": "Calm"}, [1, 0, 0, -9]),
        ([1, 4, 4, None], {"decision_threshold": "4"}, [0, 1, 1, -9]),
    ],
)
def test_derive_outcomes_of_column_gives_numbers(cells, options, expected):
    assert list(derive_values({"mood": cells}, outcomes=["Mood"], **options)["mood"].fillna(-9)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcomes": ["mood"]}, "numeric or have two values, but mood has calm, sad"),
        ({"outcomes": ["typo"]}, "no single column “typo”"),
        ({"outcomes": ["mood"], "positive_label": "glad"}, "mood has no value “glad”"),
        ({"true_label": "truth"}, "For scores, give --decision-threshold"),
        ({"true_label": "mood", "decision_threshold": "0.5"}, "with --positive-label"),
        ({"prediction": "mood"}, "needs “True label”"),
        ({"decision_threshold": "half"}, "must be a number"),
    ],
)
def test_derive_outcomes_with_invalid_options_names_cause(options, message):
    with pytest.raises(InputError, match=message):
        derive_values({"mood": ["calm", "tense", "sad"], "truth": [0, 1, 1], "score": [0.1, 0.7, 0.9]}, **options)
