"""The base view sets, which reject unknown fields and restrict objects to the requesting user's projects."""

import math
from typing import Any

import pandas as pd
from django.db.models import QuerySet
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from faceaudit.projects.audit_log import log_download
from faceaudit.projects.models import Project, ProjectOwned, Role
from faceaudit.projects.permissions import get_required_role, require_role
from workflow.api.serializers import reject_unknown_fields


class StrictViewSet(viewsets.ReadOnlyModelViewSet):
    """Responds with status 400 to a body with an unknown field, which DRF would silently ignore."""

    def get_serializer(self, *args: Any, **kwargs: Any) -> serializers.BaseSerializer:
        """DRF's create and update mixins pass the request's body as `data`."""
        serializer = super().get_serializer(*args, **kwargs)
        reject_unknown_fields(serializer, kwargs.get("data"))
        return serializer

    def get_validated_data(self, serializer_class: type[serializers.Serializer], **options: Any) -> dict[str, Any]:
        """Validate the request's body with `serializer_class`, constructed with `options`."""
        serializer = serializer_class(data=self.request.data, context=self.get_serializer_context(), **options)
        reject_unknown_fields(serializer, self.request.data)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)


class ProjectScopedViewSet(StrictViewSet):
    """Objects in your projects. They are modified through named actions, as in the admin."""

    lookup_value_regex = r"\d{1,18}"
    # The minimum role, which an action may raise. A method that writes always requires at least EDITOR.
    role = Role.VIEWER
    # Set by `get_object`, so that a download is recorded in that project's audit log.
    project: Project | None = None

    def get_queryset(self) -> QuerySet:
        model: type[ProjectOwned] = self.queryset.model
        if getattr(self, "swagger_fake_view", False):
            return self.queryset.none()
        # Every member can look up one object, so that an insufficient role gives 403 with the required role, not 404.
        min_role = self.role if self.action == "list" else Role.VIEWER
        return (self.queryset.all() & model.filter_visible_to(self.request.user, min_role)).order_by("pk")

    def get_object(self) -> Any:
        instance = super().get_object()
        self.project = instance.get_project()
        require_role(self.request.user, self.project, get_required_role(self.request, self.role))
        return instance

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        if self.project:
            log_download(request, self.project, response)
        return super().finalize_response(request, response, *args, **kwargs)

    def build_detail_response(self, instance: Any, status: int = 200) -> Response:
        """Reload `instance` from the database, and serialize it with the view set's serializer."""
        return Response(self.get_serializer(self.get_queryset().get(pk=instance.pk)).data, status)

    def build_dataframe_response(self, dataframe: pd.DataFrame) -> Response:
        """Return the requested page of `dataframe`, with its index as a field. NaN and infinity become null."""
        page_positions = self.paginate_queryset(range(len(dataframe)))
        rows = dataframe.iloc[page_positions].reset_index().astype(object)
        is_finite = rows.notna() & ~rows.isin([math.inf, -math.inf])
        return self.get_paginated_response(rows.where(is_finite, None).to_dict("records"))
