from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from analysis.options import AnalysisOptions
from analysis.report.checks.base import CheckContext
from analysis.report.checks.reference_prompt import check_reference_prompt
from analysis.stats.pipeline import analyse_outcome
from scoring.backends.base import Outcome, Reference, ScorerDescription


@pytest.mark.parametrize(
    ("similarity_gap", "expected_verdict"),
    [
        (2, "holds under each reference prompt tried"),
        (0, "is not established under every reference prompt"),
        (-2, "changes sign with the reference prompt"),
    ],
)
def test_check_reference_prompt_states_whether_finding_depends_on_reference(similarity_gap, expected_verdict):
    is_woman = np.arange(100) % 2
    similarity = similarity_gap * is_woman + np.random.default_rng(0).normal(size=50).repeat(2)
    reference = (similarity_gap - 2.0) * is_woman
    rows = pd.DataFrame(
        {"gender": np.where(is_woman, "woman", "man"), "score": similarity - reference, "reference": reference}
    )
    description = ScorerDescription([Outcome()], [Reference("reference", "a person", is_subtracted=True)])
    results = analyse_outcome(rows, AnalysisOptions(), Outcome(), description.outcomes, {})
    inputs = SimpleNamespace(description=description, audit=SimpleNamespace(rows=rows), options=AnalysisOptions())
    check = check_reference_prompt(CheckContext(inputs, results))
    assert check.is_notable
    assert check.summary.startswith(f"Women − men {expected_verdict}: it is +")
    assert list(check.tables["reference_prompts"]["mean"]) == pytest.approx([2, similarity_gap], abs=0.05)
