"""Reading the labels of the two image sets that a report compares. Neither set's scores are read."""

from dataclasses import replace

import pandas as pd

from analysis.models import Report, SetSources
from analysis.stats.composition_samples import LabelledSet
from analysis.stats.paired_changes import get_person_codes
from analysis.stats.people import DUPLICATE_GROUP, PERSON_INDEX, link_people
from annotation.recoding import merge_value_maps, recode_values
from annotation.selectors.labels import (
    LabelSettings,
    compute_source_labels,
    get_effective_value_map,
    get_included_ratings,
)
from faceaudit.lib.dataframes import query_dataframe
from faceaudit.tables.selectors import get_table_dataframe
from scoring.selectors import get_skin_dataframe


def load_compared_sets(report: Report) -> tuple[LabelledSet, LabelledSet] | None:
    """Return the audited set and the other set, or None if `report` has no other set."""
    other = report.other_sources
    if other is None:
        return None
    settings = LabelSettings(**report.label_settings)
    other_settings = LabelSettings.from_source(other.source) if other.source else LabelSettings()
    # Groups that the report merges must be merged in both sets.
    value_map = merge_value_maps(other_settings.merges, get_effective_value_map(report.table, settings.merges))
    return (
        _load_labelled_set(SetSources(report.scoring.image_set, report.table, report.source), settings),
        _load_labelled_set(other, replace(other_settings, merges=value_map)),
    )


def _load_labelled_set(sources: SetSources, settings: LabelSettings) -> LabelledSet:
    image_set, table, source = sources
    images = query_dataframe(image_set.images.all(), image="path", sha256="sha256", duplicate_group=DUPLICATE_GROUP)
    images = images.set_index("image").sort_index()
    value_map = get_effective_value_map(table, settings.merges)
    table_values = trials = labels = pd.DataFrame()
    if table:
        table_values = recode_values(get_table_dataframe(table), value_map)
    if source:
        trials = recode_values(get_included_ratings(source), value_map)
        labels = compute_source_labels(source, table, settings)
        images = images.drop(labels.index[labels["status"] == "removed"])
    identifiers = images[[DUPLICATE_GROUP]].assign(person=table_values.get("person"))
    questions = source.question_list if source else []
    return LabelledSet(
        name=str(image_set),
        people=get_person_codes(link_people(identifiers).to_frame(PERSON_INDEX)),
        table=table_values,
        skin=get_skin_dataframe(image_set),
        trials=trials,
        labels=labels,
        scale_ranges={question.key: (question.low, question.high) for question in questions},
        file_hashes=frozenset(images["sha256"]) - {""},
        table_label_source=table.label_source if table else "",
    )
