"""Groups of raters, by a trait that they reported, that an imported file states, or that a platform exported."""

from collections import defaultdict
from collections.abc import Iterable

from django.db.models import QuerySet

from annotation.agreement.small_groups import select_disclosable_raters
from annotation.models import Participant, RatingSource
from annotation.questions import AGE_BANDS, DEMOGRAPHIC_QUESTIONS
from annotation.selectors.rater_matching import match_participants

# {trait: heading}. A trait is written FIELD:KEY, where FIELD is a JSON field of `Participant`.
SELF_REPORTED_HEADINGS = {
    "demographics:age": "Age",
    "demographics:sex": "Sex",
    "demographics:ethnicity": "Ethnicity",
    "demographics:country": "Country of residence",
    "demographics:language": "First language",
    **{f"about:{item.key}": f"{item.key.capitalize()}, as asked in the study" for item in DEMOGRAPHIC_QUESTIONS},
}


def list_traits(sources: Iterable[RatingSource]) -> dict[str, str]:
    """Return {trait: heading} for those that an included rater of `sources` has."""
    headings = dict(SELF_REPORTED_HEADINGS)
    present_traits: set[str] = set()
    for participant in _get_included_participants(sources):
        present_traits.update(_read_traits(participant))
        headings |= {f"attributes:{name}": f"{name}, from the imported file" for name in participant.attributes}
    return {trait: heading for trait, heading in headings.items() if trait in present_traits}


def get_disclosable_groups(sources: list[RatingSource], traits: list[str]) -> dict[str, dict[int, str]]:
    """Return {trait: {participant ID: value}} for the included raters of `sources` whose group may be shown.

    Results for two selections of sources can be subtracted, which isolates the raters who are in a given combination
    of sources. So the minimum size applies within each such combination, whichever sources are selected.
    """
    all_sources = list(sources[0].image_set.rating_sources.filter(rehearsal_of=None, importing=False))
    person_ids = match_participants(all_sources, match_names=True)
    source_ids_by_person = defaultdict(set)
    for participant_id, source_id in _get_included_participants(all_sources).values_list("pk", "source"):
        source_ids_by_person[person_ids.get(participant_id)].add(source_id)
    groups_by_trait: dict[str, dict[int, str]] = {trait: {} for trait in traits}
    for source in sources:
        participants = sorted(
            _get_included_participants([source]), key=lambda participant: source.compute_digest(participant.identifier)
        )
        values_by_id = {participant.pk: _read_traits(participant) for participant in participants}
        ids_by_combination = defaultdict(list)
        for participant_id in values_by_id:
            ids_by_combination[frozenset(source_ids_by_person[person_ids.get(participant_id)])].append(participant_id)
        for trait, groups in groups_by_trait.items():
            source_groups: dict[int, str | None] = dict.fromkeys(values_by_id)
            for cell_ids in ids_by_combination.values():
                source_groups.update(select_disclosable_raters({pk: values_by_id[pk].get(trait) for pk in cell_ids}))
            # A combination with too few raters is omitted whole, which can leave too small a remainder in the source.
            groups.update(select_disclosable_raters(source_groups))
    return groups_by_trait


def _get_included_participants(sources: Iterable[RatingSource]) -> QuerySet[Participant]:
    return Participant.objects.filter(source__in=list(sources), inclusion=Participant.Inclusion.INCLUDED)


def _read_traits(participant: Participant) -> dict[str, str]:
    values = {f"demographics:{key}": value for key, value in participant.demographics.items()}
    for question in DEMOGRAPHIC_QUESTIONS:
        values[f"about:{question.key}"] = dict(question.options).get(participant.about.get(question.key))
    for name, value in participant.attributes.items():
        text = str(value).strip()
        years = text.removesuffix(".0")
        if name.lower() == "age" and years.isdecimal() and len(years) <= 3:
            text = AGE_BANDS[max(lower_bound for lower_bound in AGE_BANDS if lower_bound <= int(years))]
        values[f"attributes:{name}"] = text
    return {trait: value for trait, value in values.items() if value}
