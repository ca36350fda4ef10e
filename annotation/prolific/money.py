"""Formatting of amounts, which are integer cents or pence, and Prolific's minimum hourly rate."""

import math
from fractions import Fraction

from faceaudit.exceptions import InputError

CURRENCY_SYMBOLS = {"GBP": "£", "USD": "$"}
MINIMUM_HOURLY_RATES = {"GBP": 600, "USD": 800}
SECONDS_PER_HOUR = 3600


def format_money(cents: int, currency: str) -> str:
    amount = f"{cents / 100:,.2f}"
    if currency in CURRENCY_SYMBOLS:
        return CURRENCY_SYMBOLS[currency] + amount
    return f"{amount} {currency}".strip()


def compute_hourly_rate(reward: int, seconds: int) -> int:
    """Return cents per hour, rounded down so that a rate just under the minimum never displays as the minimum."""
    return reward * SECONDS_PER_HOUR // max(seconds, 1)


def compute_minimum_reward(seconds: int, currency: str) -> int:
    """Return the smallest reward in cents that meets the minimum hourly rate for a task of `seconds`."""
    return math.ceil(Fraction(_get_minimum_hourly_rate(currency) * seconds, SECONDS_PER_HOUR))


def validate_reward(reward: int, minutes: int, currency: str) -> None:
    """Raise `InputError` if `reward` cents for `minutes` is under the minimum hourly rate."""
    seconds = 60 * minutes
    minimum_reward = compute_minimum_reward(seconds, currency)
    if reward < minimum_reward:
        hourly_rate = format_money(compute_hourly_rate(reward, seconds), currency)
        minimum_rate = format_money(_get_minimum_hourly_rate(currency), currency)
        raise InputError(
            f"A reward of {format_money(reward, currency)} for {minutes} min is {hourly_rate} an hour, "
            f"under Prolific's minimum of {minimum_rate}. Pay at least {format_money(minimum_reward, currency)}."
        )


def _get_minimum_hourly_rate(currency: str) -> int:
    """An unknown currency gets the highest known minimum."""
    return MINIMUM_HOURLY_RATES.get(currency, max(MINIMUM_HOURLY_RATES.values()))
