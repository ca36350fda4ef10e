"""The people who have rated any of a study's images in another study or imported file."""

from django.db.models import Q, QuerySet

from annotation.models import Participant, RatingSource, Study
from faceaudit.images.models import Image


def find_overlapping_sources(study: Study) -> QuerySet[RatingSource]:
    """Return the other sources, of every project, whose set shares a file with identical content."""
    hashes = study.image_set.images.exclude(sha256="").values("sha256")
    overlapping_sets = Image.objects.filter(sha256__in=hashes).values("image_set")
    sources = RatingSource.objects.filter(Q(image_set=study.image_set_id) | Q(image_set__in=overlapping_sets))
    return sources.filter(simulated=False).exclude(pk=study.pk)


def get_prolific_rater_ids(sources: QuerySet[RatingSource]) -> set[str]:
    participants = (
        Participant.objects.filter(source__in=sources, identifier__regex=r"^[a-f0-9]{24}$")
        .exclude(progress=Participant.Progress.DECLINED)
        .exclude(entry=Participant.Entry.UNKNOWN)
    )
    return set(participants.values_list("identifier", flat=True))


def get_prolific_study_ids(sources: QuerySet[RatingSource]) -> set[str]:
    return set(Study.objects.filter(pk__in=sources).values_list("prolific_study_id", flat=True)) - {""}
