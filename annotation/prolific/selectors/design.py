"""The parts of a study's design that its places and time on Prolific depend on, and whether they have changed."""

import math

from annotation.models import Study
from annotation.prolific.models import Recruitment
from annotation.services.slots import count_max_remaining_raters, count_remaining_raters
from faceaudit.lib.text import format_count

# The rater's page uses the same rate to estimate the remaining time.
SECONDS_PER_QUESTION = 2.5
# For consent, instructions and practice.
INTRODUCTION_MINUTES = 2
# The keys of `get_design`, with their labels.
DESIGN_LABELS = {
    "raters": "raters needed",
    "faces": "faces per rater",
    "questions": "questions",
    "checks": "attention checks",
    "estimated_minutes": "estimated minutes",
}


def estimate_completion_minutes(study: Study) -> int:
    exposure_seconds = study.trials_per_rater * (study.exposure_ms or 0) / 1000
    return INTRODUCTION_MINUTES + math.ceil((study.answers_per_rater * SECONDS_PER_QUESTION + exposure_seconds) / 60)


def describe_task(study: Study) -> str:
    """Return the default description that participants read before they take a place."""
    faces_text = format_count(study.images_per_rater + study.repeated_faces, "face")
    if study.design == Study.Design.BLOCKED and len(study.questions) > 1:
        faces_text += f", once for each of {len(study.questions)} questions,"
    race_clause = ", including the person's apparent race" if study.asks_race else ""
    return f"You will see {faces_text} and say how each looks to you{race_clause}."


def describe_rater_need(study: Study, rater_count: int, noun: str) -> str:
    """Return a sentence that the study needs only `rater_count` of `noun`, and how early stopping may raise that."""
    raters_text = format_count(rater_count, noun)
    later_count = count_max_remaining_raters(study) - count_remaining_raters(study)
    if later_count <= 0:
        return f"The study needs only {raters_text}."
    return f"The study needs only {raters_text} for now, and up to {rater_count + later_count:,} if raters disagree."


def get_design(study: Study) -> dict[str, int]:
    return {
        "raters": count_remaining_raters(study),
        "faces": study.images_per_rater + study.repeated_faces,
        "questions": len(study.questions),
        "checks": study.attention_checks,
        "estimated_minutes": estimate_completion_minutes(study),
    }


def snapshot_design(study: Study, *, places: int, minutes: int) -> dict[str, int]:
    """Return the design, with the `places` and `minutes` that were chosen for it."""
    return get_design(study) | {"places": places, "minutes": minutes}


def describe_design_changes(recruitment: Recruitment) -> str:
    """Return a sentence that lists the changes since `recruitment.design` was stored, or "" if there are none."""
    snapshot = recruitment.design
    changes = [
        f"{DESIGN_LABELS[key]} from {snapshot[key]:,} to {value:,}"
        for key, value in get_design(recruitment.study).items()
        if snapshot.get(key, value) != value
    ]
    return f"The design has changed since the draft: {', '.join(changes)}." if changes else ""


def describe_outdated_draft(recruitment: Recruitment) -> str:
    """Return why the draft no longer fits the design, or "". A figure that was since changed on Prolific fits."""
    snapshot = recruitment.design
    if not snapshot:
        return ""
    design = get_design(recruitment.study)
    outdated_figures = []
    if design["raters"] not in (snapshot["raters"], recruitment.places) and recruitment.places == snapshot["places"]:
        outdated_figures.append(format_count(recruitment.places, "place"))
    if design["estimated_minutes"] != snapshot["estimated_minutes"] and recruitment.minutes == snapshot["minutes"]:
        outdated_figures.append(f"a time of {recruitment.minutes} min")
    if not outdated_figures:
        return ""
    return (
        f"{describe_design_changes(recruitment)} The draft still has {' and '.join(outdated_figures)}. "
        "Use “Change the draft” to set its places, time and reward."
    )
