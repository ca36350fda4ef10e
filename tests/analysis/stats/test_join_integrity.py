from analysis.stats.join_integrity import ConflictingRows, detect_join_error
from annotation.questions import GROUP_KEYS
from tests.support.audit_tables import simulate_audit_table


def test_detect_join_error_reports_identical_rows_only_across_groups():
    table = simulate_audit_table(50)
    table.iloc[1] = table.iloc[0]
    assert detect_join_error(table, GROUP_KEYS) is None
    table.loc["1.png", "race"] = "another"
    expected = ConflictingRows(["0.png", "1.png"], cluster_count=1, is_isolated=True)
    assert detect_join_error(table, GROUP_KEYS) == expected


def test_detect_join_error_with_rounded_colours_and_binary_scores_ignores_chance_matches():
    table = simulate_audit_table(5000).round()
    table["score"] = table["score"] % 2
    assert table.duplicated(["score", "red", "green", "blue"]).any()
    assert detect_join_error(table, GROUP_KEYS) is None
