"""Changes to projects, memberships and user accounts. The caller must check the acting user's permissions."""

import secrets
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from faceaudit.exceptions import InputError
from faceaudit.projects.audit_log import log_action
from faceaudit.projects.models import RESERVED_SLUGS, Invitation, Membership, Project, Role
from faceaudit.projects.selectors import build_authorized_inviter_filter, get_pending_invitations, hash_invitation_key


@transaction.atomic
def create_project(project: Project, owner: Any) -> Project:
    """Save the new `project`, and make the user `owner` its owner."""
    _assign_slug(project, project.slug, owner)
    project.save()
    project.memberships.create(user=owner, role=Role.OWNER)
    return project


@transaction.atomic
def rename_project(project: Project, name: str, slug: str, acting_user: Any) -> None:
    """Save a validated `name` and `slug`, and refresh `project` in place."""
    locked_project = Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    old_name, old_slug = locked_project.name, locked_project.slug
    if (name, slug) != (old_name, old_slug):
        if slug != old_slug:
            _assign_slug(locked_project, slug, acting_user)
        locked_project.name = name
        locked_project.save(update_fields=["name", "slug", "trusted_slug"])
        log_action(project, acting_user, f"Renamed the project from {old_name} ({old_slug}) to {name} ({slug})")
    project.refresh_from_db()


def validate_slug_permission(slug: str, user: Any) -> None:
    """Raise `InputError` if `slug` is one of `RESERVED_SLUGS` and `user` is not an administrator."""
    if slug in RESERVED_SLUGS and not user.is_superuser:
        raise InputError(f"The short name “{slug}” is reserved for the command line. Choose another.")


def _assign_slug(project: Project, slug: str, user: Any) -> None:
    validate_slug_permission(slug, user)
    project.slug = slug
    project.trusted_slug = slug if user.is_superuser else ""


def create_invitation(project: Project, role: Role, note: str, inviter: Any) -> str:
    """Return the URL path of a new invitation. It cannot be retrieved later, because only a digest is stored."""
    key = secrets.token_urlsafe()
    invitation = project.invitations.create(role=role, note=note, digest=hash_invitation_key(key), inviter=inviter)
    log_action(project, inviter, f"Invited {invitation}")
    return reverse("join", args=[key])


def revoke_invitation(project: Project, invitation_id: int, acting_user: Any) -> None:
    _revoke_invitations(project.invitations.filter(pk=invitation_id), acting_user)


@transaction.atomic
def _revoke_invitations(invitations: QuerySet[Invitation], acting_user: Any) -> None:
    for invitation in invitations.select_related("project"):
        description = f"Revoked the invitation for {invitation}"
        # Of two concurrent requests, only one deletes the row.
        deleted_count, _ = invitation.delete()
        if deleted_count:
            log_action(invitation.project, acting_user, description)


def _revoke_unauthorized_invitations(inviter: User, acting_user: Any) -> None:
    """Delete the invitations that `inviter` could no longer create, so that a later promotion does not revive them."""
    invitations = Invitation.objects.filter(inviter=inviter)
    _revoke_invitations(invitations.exclude(build_authorized_inviter_filter()), acting_user)


@transaction.atomic
def accept_invitation(invitation: Invitation, user: Any) -> None:
    """Delete `invitation` and give `user` its role, unless `user` already has a higher one."""
    project = invitation.project
    # Of two concurrent requests, only one deletes the row.
    deleted_count, _ = get_pending_invitations().filter(pk=invitation.pk).delete()
    if deleted_count == 0:
        raise InputError("This invitation has already been used.")
    membership, _ = project.memberships.get_or_create(user=user, defaults={"role": invitation.role})
    membership.role = max(membership.role, invitation.role)
    membership.save()
    log_action(project, user, f"Accepted the invitation for {invitation}")


@transaction.atomic
def set_member_role(project: Project, username: str, role: Role | None, acting_user: Any) -> None:
    """Change a member's role, or remove the member if `role` is None.

    Only an administrator may leave the project without an owner.
    """
    memberships = Project.objects.select_for_update().get(pk=project.pk).memberships
    membership = memberships.filter(user__username=username).first()
    if membership is None:
        raise InputError(f"{username} is not a member. Invite them.")
    if role != Role.OWNER:
        has_other_owner = memberships.filter(role=Role.OWNER).exclude(pk=membership.pk).exists()
        if not has_other_owner and not acting_user.is_superuser:
            raise InputError("A project needs an owner. Make another member an owner first.")
    if role is None:
        membership.delete()
        log_action(project, acting_user, f"Removed {username} from the team")
    elif role != membership.role:
        memberships.filter(pk=membership.pk).update(role=role)
        log_action(project, acting_user, f"Changed the role of {username} to {role.label.lower()}")
    _revoke_unauthorized_invitations(membership.user, acting_user)


@transaction.atomic
def save_account(user: User, acting_user: Any, *, recruitment_access: bool | None = None) -> None:
    """Save a new or modified `user`. A `recruitment_access` of None leaves that permission unchanged.

    An administrator has the permission implicitly, and loses it on demotion unless `recruitment_access` is true.
    """
    if not (user.is_superuser and user.is_active):
        validate_other_administrator_exists(user)
    if user.is_superuser:
        recruitment_access = False
    elif User.objects.filter(pk=user.pk, is_superuser=True).exists():
        recruitment_access = bool(recruitment_access)
    # Every account belongs to a researcher, and researchers' pages require staff status.
    user.is_staff = True
    user.save()
    if recruitment_access is not None:
        set_recruitment_access(user, recruitment_access)
    _revoke_unauthorized_invitations(user, acting_user)


@transaction.atomic
def delete_account(user: User, acting_user: Any) -> None:
    validate_other_administrator_exists(user)
    _revoke_invitations(Invitation.objects.filter(inviter=user), acting_user)
    for membership in Membership.objects.filter(user=user).select_related("project"):
        log_action(membership.project, acting_user, f"Removed {user} from the team by deleting their account")
    user.delete()


@transaction.atomic
def validate_other_administrator_exists(user: User) -> None:
    """Raise `InputError` if `user` is stored as the only active administrator.

    The administrators' rows stay locked until the caller's transaction ends, so that two cannot demote each other.
    """
    administrators = User.objects.select_for_update(no_key=True).filter(is_superuser=True, is_active=True)
    if list(administrators.order_by("pk").values_list("pk", flat=True)) == [user.pk]:
        raise InputError("This is the only active administrator. Make another account an administrator first.")


def set_recruitment_access(user: Any, allowed: bool = True) -> None:
    """Grant or revoke the permission that `has_recruitment_access` checks."""
    group, _ = Group.objects.get_or_create(name=settings.RECRUITMENT_GROUP)
    if allowed:
        user.groups.add(group)
    else:
        user.groups.remove(group)
