"""API views for projects, their members and their audit logs."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from faceaudit.projects.models import Project, Role
from faceaudit.projects.selectors import get_pending_invitations
from faceaudit.projects.services import (
    create_invitation,
    create_project,
    rename_project,
    revoke_invitation,
    set_member_role,
)
from faceaudit.projects.shortcuts import get_public_url
from workflow.api.decorators import PAGINATED_ROWS_SCHEMA, detail_action
from workflow.api.serializers import ProjectScopedSerializer
from workflow.api.viewsets import ProjectScopedViewSet
from workflow.selectors import get_audit_log
from workflow.services.projects import delete_project

ROLES_BY_NAME = {role.name.lower(): role for role in Role}
NAMES_BY_ROLE = {role.value: name for name, role in ROLES_BY_NAME.items()}


class ProjectSerializer(ProjectScopedSerializer):
    class Meta:
        model = Project
        fields = ["id", "name", "slug", "created"]


@extend_schema_serializer(component_name="Member")
class MemberRoleSerializer(serializers.Serializer):
    username = serializers.CharField()
    role = serializers.ChoiceField(list(ROLES_BY_NAME), allow_null=True, help_text="Null removes the member.")


@extend_schema_serializer(component_name="NewInvitation")
class InvitationCreateSerializer(serializers.Serializer):
    role = serializers.ChoiceField(list(ROLES_BY_NAME))
    note = serializers.CharField(max_length=100, default="")
    link = serializers.CharField(read_only=True)


@extend_schema_serializer(component_name="InvitationId")
class InvitationRevokeSerializer(serializers.Serializer):
    id = serializers.IntegerField()


@extend_schema_serializer(component_name="Deletion")
class ProjectDeleteSerializer(serializers.Serializer):
    slug = serializers.CharField(help_text="The project's slug, as confirmation.")


class ProjectViewSet(mixins.CreateModelMixin, mixins.UpdateModelMixin, ProjectScopedViewSet):
    """The projects of which you are a member. Whoever creates a project is its owner."""

    queryset = Project.objects.all()
    serializer_class = ProjectSerializer
    filterset_fields = ["slug"]

    def perform_create(self, serializer: ProjectSerializer) -> None:
        serializer.instance = Project(**serializer.validated_data)
        create_project(serializer.instance, self.request.user)

    def perform_update(self, serializer: ProjectSerializer) -> None:
        project, data = serializer.instance, serializer.validated_data
        rename_project(project, data.get("name", project.name), data.get("slug", project.slug), self.request.user)

    def update(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        self.role = Role.OWNER
        return super().update(request, *args, **kwargs)

    @detail_action(responses=OpenApiTypes.OBJECT, methods="get", url_path="team", url_name="team", role=Role.OWNER)
    def get_team(self, request: Request, pk: str) -> Response:
        """List the members and the pending invitations."""
        project = self.get_object()
        members = [
            {"username": username, "role": NAMES_BY_ROLE[role]}
            for username, role in project.memberships.values_list("user__username", "role")
        ]
        invitations = [
            {"id": invitation.pk, "note": invitation.note, "role": NAMES_BY_ROLE[invitation.role]}
            for invitation in get_pending_invitations().filter(project=project)
        ]
        return Response({"members": members, "invitations": invitations})

    @detail_action(MemberRoleSerializer, url_path="role", role=Role.OWNER)
    def set_role(self, request: Request, pk: str) -> Response:
        """Change a member's role, or remove the member."""
        project = self.get_object()
        data = self.get_validated_data(MemberRoleSerializer)
        set_member_role(project, data["username"], ROLES_BY_NAME.get(data["role"]), request.user)
        return Response(ProjectSerializer(project).data)

    @detail_action(
        InvitationCreateSerializer,
        {201: InvitationCreateSerializer},
        url_path="invite",
        url_name="invite",
        role=Role.OWNER,
    )
    def invite_member(self, request: Request, pk: str) -> Response:
        """Create a single-use invitation. Its link is returned only once."""
        project = self.get_object()
        data = self.get_validated_data(InvitationCreateSerializer)
        path = create_invitation(project, ROLES_BY_NAME[data["role"]], data["note"], request.user)
        return Response(data | {"link": get_public_url(request) + path}, 201)

    @detail_action(InvitationRevokeSerializer, url_path="uninvite", url_name="uninvite", role=Role.OWNER)
    def delete_invitation(self, request: Request, pk: str) -> Response:
        """Revoke a pending invitation."""
        project = self.get_object()
        revoke_invitation(project, self.get_validated_data(InvitationRevokeSerializer)["id"], request.user)
        return self.build_detail_response(project)

    @detail_action(responses=PAGINATED_ROWS_SCHEMA, methods="get", url_path="log", url_name="log", role=Role.OWNER)
    def get_log(self, request: Request, pk: str) -> Response:
        """List the audit log's entries, newest first."""
        rows = self.paginate_queryset(get_audit_log(self.get_object()))
        return self.get_paginated_response([row._asdict() for row in rows])

    @detail_action(ProjectDeleteSerializer, {204: None}, url_path="delete", url_name="delete", role=Role.OWNER)
    def confirm_deletion(self, request: Request, pk: str) -> Response:
        """Delete the project at once, and its files in a background job. This cannot be undone."""
        delete_project(self.get_object(), self.get_validated_data(ProjectDeleteSerializer)["slug"])
        return Response(status=204)
