"""Queries about invitations."""

import hashlib
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from faceaudit.projects.models import Invitation, Membership, Role

INVITATION_LIFETIME_DAYS = 7


def hash_invitation_key(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def build_authorized_inviter_filter() -> Q:
    """Match the invitations whose inviter is active, and is an administrator or an owner of the project."""
    ownerships = Membership.objects.filter(project=OuterRef("project"), user=OuterRef("inviter"), role=Role.OWNER)
    return Q(inviter__is_active=True) & Q(Q(inviter__is_superuser=True) | Exists(ownerships))


def get_pending_invitations() -> QuerySet[Invitation]:
    """Return the invitations, in all projects, that have not expired and whose inviter could still create them."""
    cutoff_time = timezone.now() - timedelta(days=INVITATION_LIFETIME_DAYS)
    return Invitation.objects.filter(build_authorized_inviter_filter(), created__gt=cutoff_time).order_by("pk")


def find_invitation(key: str) -> Invitation | None:
    """Return the pending invitation whose link contains `key`."""
    return get_pending_invitations().filter(digest=hash_invitation_key(key)).first()
