"""API views for background jobs."""

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from faceaudit.jobs.models import Job
from faceaudit.jobs.services import cancel_job, retry_job
from workflow.api.decorators import detail_action
from workflow.api.serializers import ProjectScopedSerializer
from workflow.api.viewsets import ProjectScopedViewSet


class JobSerializer(ProjectScopedSerializer):
    lacks_worker = serializers.BooleanField(read_only=True)

    class Meta:
        model = Job
        fields = [
            "id",
            "project",
            "kind",
            "title",
            "state",
            "done",
            "total",
            "text",
            "error",
            "lacks_worker",
            "created",
        ]


class JobViewSet(ProjectScopedViewSet):
    """Background jobs. Poll one until its `state` is neither queued nor running."""

    queryset = Job.objects.all()
    serializer_class = JobSerializer
    filterset_fields = ["project", "kind", "state"]

    @detail_action()
    def cancel(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        cancel_job(job, user=request.user)
        return self.build_detail_response(job)

    @detail_action()
    def retry(self, request: Request, pk: str) -> Response:
        job = self.get_object()
        retry_job(job, user=request.user)
        return self.build_detail_response(job)
