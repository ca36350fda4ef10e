"""The review decisions on an image set's earlier ratings, which a newly imported file inherits."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from django.db.models import Q, QuerySet

from annotation.importers.parser import RatingsFile
from annotation.models import Decision, Participant, RatingSource, RetainedDecision
from faceaudit.images.models import Image, ImageSet
from faceaudit.lib.text import format_count, format_truncated_list


class InheritedDecisions(NamedTuple):
    # The reason for each removal, by image ID.
    removed_images: dict[int, str]
    # The reason for each exclusion, by rater identifier.
    excluded_raters: dict[str, str]
    withdrawn_raters: set[str]

    def format_notes(self) -> list[str]:
        """Return one sentence with the counts, or none if nothing is inherited."""
        counts = {
            "removed image": len(self.removed_images),
            "excluded rater": len(self.excluded_raters),
            "withdrawn rater": len(self.withdrawn_raters),
        }
        phrases = [format_count(count, noun) for noun, count in counts.items() if count]
        if not phrases:
            return []
        return [f"Still left out, as in the earlier ratings: {format_truncated_list(phrases)}."]


def get_inherited_decisions(image_set: ImageSet, file: RatingsFile) -> InheritedDecisions:
    """Return the removals, exclusions and withdrawals in effect in `image_set` that apply to `file`.

    Only users' decisions are read, since the copies that imports store repeat them. Those of a deleted source are
    read from `RetainedDecision`. Withdrawals are also read from the project's sets that share an image with this one,
    because a command creates a new set whenever an image has been added, replaced or deleted.
    """
    decisions = list_set_decisions(image_set)
    for other_set in _find_overlapping_sets(image_set):
        decisions += [decision for decision in list_set_decisions(other_set) if decision.action == Decision.WITHDREW]
    # A row number is not known to be the same person in two files.
    identifiers = set() if file.raters_are_row_numbers else set(file.answers["rater"].unique()) - {""}
    identifiers_by_digest = map_digests_to_identifiers(decisions, identifiers)
    inherited = InheritedDecisions({}, {}, set())
    for decision in decisions:
        identifier = identifiers_by_digest.get(decision.digest)
        if decision.image_id and decision.action == Decision.REMOVED:
            inherited.removed_images[decision.image_id] = decision.reason
        elif decision.image_id:
            inherited.removed_images.pop(decision.image_id, None)
        elif identifier is None:
            continue
        elif decision.action == Decision.WITHDREW:
            inherited.withdrawn_raters.add(identifier)
        elif decision.action == Participant.Inclusion.EXCLUDED:
            inherited.excluded_raters[identifier] = decision.reason
        else:
            inherited.excluded_raters.pop(identifier, None)
    for identifier in inherited.withdrawn_raters:
        inherited.excluded_raters.pop(identifier, None)
    return inherited


def list_set_decisions(image_set: ImageSet) -> list[RetainedDecision]:
    """Return the inheritable decisions of the existing and deleted sources of `image_set`, oldest first."""
    decisions = list(image_set.retained_decisions.order_by("pk"))
    for source in image_set.rating_sources.filter(importing=False):
        decisions += list_inheritable_decisions(source)
    return sorted(decisions, key=lambda decision: decision.created)


def map_digests_to_identifiers(decisions: list[RetainedDecision], identifiers: Collection[str]) -> dict[str, str]:
    """Return {digest: identifier} for each of `identifiers` in each source that `decisions` come from."""
    return {
        RatingSource(pk=source_id).compute_digest(identifier): identifier
        for source_id in {decision.source_id for decision in decisions if decision.digest}
        for identifier in identifiers
    }


def list_inheritable_decisions(source: RatingSource) -> list[RetainedDecision]:
    """Return an unsaved row for each user's decision and each withdrawal in `source` that a later import inherits."""
    if source.rehearsal_of_id:
        return []
    build_row = partial(RetainedDecision, image_set_id=source.image_set_id, source_id=source.pk)
    actions = [Decision.REMOVED, Decision.RESTORED]
    rows = []
    if not source.raters_are_row_numbers:
        actions += Participant.Inclusion.values
        digests = source.withdrawals.values_list("digest", flat=True)
        rows = [build_row(digest=digest, action=Decision.WITHDREW) for digest in digests]
    decisions = source.decisions.filter(user__isnull=False, action__in=actions).order_by("pk")
    for image_id, identifier, action, reason, created in decisions.values_list(
        "image", "participant__identifier", "action", "reason", "created"
    ):
        digest = "" if image_id else source.compute_digest(identifier)
        rows.append(build_row(image_id=image_id, digest=digest, action=action, reason=reason, created=created))
    return rows


def _find_overlapping_sets(image_set: ImageSet) -> QuerySet[ImageSet]:
    """Return the project's other sets that share an image: by SHA-256 or, if either set has no files, by path."""
    is_shared = Q(path__in=image_set.images.values("path"))
    if image_set.has_files:
        is_shared = (is_shared & Q(sha256="")) | Q(sha256__in=image_set.images.values("sha256"))
    other_sets = image_set.project.image_sets.exclude(pk=image_set.pk)
    return other_sets.filter(pk__in=Image.objects.filter(is_shared, image_set__in=other_sets).values("image_set"))
