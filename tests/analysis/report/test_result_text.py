from analysis.report.result_text import describe_requirement
from analysis.stats.insufficient_data import InsufficientData, Requirement


def test_describe_requirement_has_text_for_every_requirement():
    assert all(describe_requirement(InsufficientData(requirement)) for requirement in Requirement)
