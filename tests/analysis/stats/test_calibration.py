"""Short runs of the simulations in `benchmarks.calibration`. The bounds allow for the few seeds."""

import pytest

from benchmarks.gap_designs import NULL_DESIGNS, POWER_DESIGNS, count_detections, count_false_reports


@pytest.mark.parametrize("name", NULL_DESIGNS)
def test_report_with_no_true_gap_seldom_states_one(name):
    run_count = 2 if "outcomes" in name else 12
    assert count_false_reports(name, run_count).count <= run_count / 6


@pytest.mark.parametrize("name", POWER_DESIGNS)
def test_report_with_true_gap_usually_states_it(name):
    assert count_detections(name, 12).count >= 9
