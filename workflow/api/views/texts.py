"""The `/api/studies/ID/texts/` action: the wording of the rater's pages."""

from typing import cast

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.rater.texts import get_texts
from annotation.services.texts import set_texts
from workflow.api.decorators import detail_action
from workflow.api.viewsets import ProjectScopedViewSet


@extend_schema_serializer(component_name="Texts")
class TextsSerializer(serializers.Serializer):
    texts = serializers.DictField(child=serializers.CharField(allow_blank=True), help_text="By text key.")


class StudyTextsMixin:
    @detail_action(TextsSerializer, TextsSerializer, methods="get put")
    def texts(self, request: Request, pk: str) -> Response:
        """Every text of the rater's pages. PUT replaces the rewordings: an omitted key gets its built-in text."""
        viewset = cast(ProjectScopedViewSet, self)
        study = viewset.get_object()
        if request.method == "PUT":
            set_texts(study, viewset.get_validated_data(TextsSerializer)["texts"], actor=request.user)
        return Response({"texts": get_texts(study.language, study.texts)})
