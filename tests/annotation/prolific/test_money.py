"""Prolific's minimum hourly rate."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.prolific.money import compute_minimum_reward, validate_reward
from faceaudit.exceptions import InputError


@given(st.integers(1, 400), st.sampled_from([("GBP", 600), ("USD", 800)]))
def test_compute_minimum_reward_for_any_duration_returns_smallest_valid_reward(minutes, minimum_rate):
    currency, cents_per_hour = minimum_rate
    reward = compute_minimum_reward(60 * minutes, currency)
    assert (reward - 1) * 60 < cents_per_hour * minutes <= reward * 60
    validate_reward(reward, minutes, currency)
    with pytest.raises(InputError, match="minimum"):
        validate_reward(reward - 1, minutes, currency)
