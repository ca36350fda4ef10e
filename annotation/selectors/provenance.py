"""How a source's ratings were collected and filtered, for a report."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from annotation.agreement.rule import resolve_filter_key
from annotation.agreement.stopping import EarlyStopping
from annotation.models import RatingSource, Study
from annotation.selectors.labels import LabelSettings
from annotation.selectors.slots import Slot, count_finished_holders


def describe_collection(source: RatingSource, settings: LabelSettings) -> dict[str, Any]:
    """Return entries of `provenance.ratings` in summary.json, whose keys are public."""
    members = source.list_members()
    return {
        "filter": asdict(settings),
        "filter_question": resolve_filter_key(settings.filter_question, source.question_list),
        "scales": [question.key for question in source.question_list if question.kind == "scale"],
        "pooled_from": [member.name for member in members] if source.pooled else [],
        "studies": [_describe_study(member.study) for member in members if hasattr(member, "study")],
    }


def get_early_stopping(source: RatingSource, filter_key: str | None) -> EarlyStopping | None:
    """Return None unless `source`, or one of its members, is a study with early stopping."""
    if not any(hasattr(member, "study") and member.study.early_stopping for member in source.list_members()):
        return None
    if source.pooled:
        return EarlyStopping(None, pd.Series(dtype=int))
    study = source.study
    holder_counts = count_finished_holders(study, None)
    slot_key = (filter_key or "") if study.design == Study.Design.BETWEEN else ""
    remaining_counts = {
        path: max(study.raters_per_image - holder_counts[Slot(image_id, slot_key)], 0)
        for image_id, path in study.get_image_paths().items()
    }
    return EarlyStopping(study.raters_per_image, pd.Series(remaining_counts))


def _describe_study(study: Study) -> dict[str, Any]:
    field_names = "name", "design", "exposure_ms", "early_stopping", "raters_per_image", "language"
    return {name: getattr(study, name) for name in field_names}
