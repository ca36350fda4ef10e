"""Read-only queries about a study's recruitment: its cost, and the places that it still needs."""

from typing import NamedTuple

from annotation.models import Participant, Study
from annotation.prolific.models import Recruitment, Submission
from annotation.prolific.money import compute_hourly_rate, format_money
from annotation.prolific.study_config import is_managed_by_prolific
from annotation.services.slots import count_remaining_raters
from faceaudit.exceptions import InputError


class Shortfall(NamedTuple):
    # The raters that the images still need.
    raters: int
    # The places to buy, beyond those that Prolific has yet to fill.
    places: int


def get_synced_recruitment(study: Study) -> Recruitment:
    """Return the study's recruitment, or raise `InputError` if it has none."""
    if not is_managed_by_prolific(study):
        raise InputError("The study is not on Prolific, or has not been synced yet.")
    return study.recruitment


def count_arriving_raters(recruitment: Recruitment) -> int:
    """Return the number of participants who hold a place on Prolific, but no slots here."""
    participants = recruitment.study.participants.exclude(progress=Participant.Progress.ABANDONED)
    in_progress = recruitment.submissions.filter(status__in=Submission.IN_PROGRESS_STATUSES)
    return in_progress.exclude(participant_id__in=participants.values("identifier")).count()


def count_unrecruited_raters(recruitment: Recruitment) -> int:
    """Return the number of raters that the images need beyond those who hold a place on Prolific."""
    return max(0, count_remaining_raters(recruitment.study) - count_arriving_raters(recruitment))


def compute_shortfall(recruitment: Recruitment) -> Shortfall:
    required_raters = count_remaining_raters(recruitment.study)
    unrecruited_count = count_unrecruited_raters(recruitment)
    # Only a new place reactivates a completed study.
    min_places = 1 if unrecruited_count and recruitment.status == Recruitment.COMPLETED else 0
    return Shortfall(required_raters, max(min_places, unrecruited_count - recruitment.open_places))


def build_cost_figures(
    *, places: int, minutes: int, reward: int, cost: int, currency: str, cost_label: str = "Total, with fees and VAT"
) -> list[list[str]]:
    """Return [label, formatted value] pairs, as in `Order.figures`. `reward` and `cost` are in cents."""
    return [
        ["Places", f"{places:,}"],
        ["Time", f"{minutes} min"],
        ["Reward", format_money(reward, currency)],
        ["Hourly rate", format_money(compute_hourly_rate(reward, 60 * minutes), currency)],
        [cost_label, format_money(cost, currency)],
    ]


def build_recruitment_figures(recruitment: Recruitment, *, places: int, cost: int) -> list[list[str]]:
    """Return `build_cost_figures` for `places` at the recruitment's current time and reward."""
    return build_cost_figures(
        places=places, minutes=recruitment.minutes, reward=recruitment.reward, cost=cost, currency=recruitment.currency
    )
