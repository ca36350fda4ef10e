"""API endpoints for Prolific studies, orders and demographics."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import permissions, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.models import Study
from annotation.prolific.client import ProlificClient
from annotation.prolific.exports import build_submissions_dataframe
from annotation.prolific.models import Order, OrderItem, Recruitment
from annotation.prolific.permissions import require_prolific_access
from annotation.prolific.selectors.reconciliation import reconcile_submissions
from annotation.prolific.selectors.recruitment import get_synced_recruitment
from annotation.prolific.services import drafts, export_comparison, orders, recruitment, submission_review
from annotation.prolific.services.demographics import import_demographics
from annotation.prolific.services.messages import fetch_unread_messages, sync_study_and_messages
from annotation.prolific.services.pausing import pause_recruitment
from annotation.prolific.services.webhooks import subscribe_to_webhooks
from annotation.selectors.demographics import count_demographics
from annotation.selectors.redaction import build_redactor
from faceaudit.exceptions import InputError
from faceaudit.projects.audit_log import log_identifier_access
from faceaudit.projects.models import Role
from workflow.api.decorators import detail_action, paginated_action
from workflow.api.serializers import EditableRelatedField, ProjectScopedSerializer
from workflow.api.views.prolific_screeners import ScreenersMixin
from workflow.api.viewsets import ProjectScopedViewSet


class HasProlificAccess(permissions.IsAdminUser):
    def has_permission(self, request: Request, view: Any) -> bool:
        if not super().has_permission(request, view):
            return False
        require_prolific_access(request.user)
        return True


def _build_cents_field(**options: Any) -> serializers.Field:
    return serializers.IntegerField(min_value=1, max_value=drafts.MAX_CENTS, help_text="In cents or pence.", **options)


def _build_max_concurrent_field(**options: Any) -> serializers.Field:
    help_text = "The limit on simultaneous raters. Null for no limit."
    return serializers.IntegerField(
        min_value=1, max_value=drafts.MAX_PLACES, allow_null=True, help_text=help_text, **options
    )


@extend_schema_serializer(component_name="Item")
class OrderItemSerializer(serializers.ModelSerializer):
    submission = serializers.CharField(source="submission.prolific_id")
    state = serializers.CharField()

    class Meta:
        model = OrderItem
        fields = ["submission", "state", "message", "error"]


class OrderSerializer(ProjectScopedSerializer):
    kind = serializers.CharField()
    state = serializers.CharField()
    outcome = serializers.CharField()
    items = OrderItemSerializer(many=True)

    class Meta:
        model = Order
        fields = [
            "id",
            "study",
            "kind",
            "state",
            "summary",
            "figures",
            "caution",
            "items",
            "confirmed",
            "job",
            "outcome",
            "error",
        ]


@extend_schema_serializer(component_name="Plan")
class DraftParametersSerializer(serializers.Serializer):
    project = serializers.CharField(help_text="The ID of a project on Prolific, from /prolific/destinations/.")
    description = serializers.CharField(max_length=drafts.MAX_DESCRIPTION_LENGTH)
    places = serializers.IntegerField(min_value=1, max_value=drafts.MAX_PLACES)
    minutes = serializers.IntegerField(min_value=1, max_value=drafts.MAX_MINUTES)
    reward = _build_cents_field()
    budget = _build_cents_field(required=False)
    devices = serializers.ListField(child=serializers.ChoiceField(drafts.DEVICES), min_length=1, required=False)
    content_warning = serializers.CharField(max_length=drafts.MAX_CONTENT_WARNING_LENGTH, required=False)
    max_concurrent = _build_max_concurrent_field(required=False)
    # An omitted boolean of a form would be false, so null stands for the default.
    exclude_earlier_raters = serializers.BooleanField(
        allow_null=True, default=None, help_text="Exclude people who have rated any of the images. The default is true."
    )

    def validate_exclude_earlier_raters(self, value: bool | None) -> bool:
        return value is not False


class ProposalSpec(NamedTuple):
    """The service that proposes one kind of order, and the request fields that it takes as keyword arguments."""

    propose: Callable[..., Order]
    required_fields: tuple[str, ...] = ()
    optional_fields: tuple[str, ...] = ()


def _propose_draft(study: Study, plan: dict[str, Any]) -> Order:
    return drafts.propose_draft(study, drafts.DraftParameters(**plan))


PROPOSAL_SPECS = {
    "draft": ProposalSpec(_propose_draft, required_fields=("plan",)),
    "discard": ProposalSpec(drafts.propose_discard),
    "publish": ProposalSpec(recruitment.propose_publish),
    "recruit": ProposalSpec(recruitment.propose_recruiting, optional_fields=("more_places",)),
    "stop": ProposalSpec(recruitment.propose_stop),
    "approve": ProposalSpec(submission_review.propose_approval, optional_fields=("submission_ids",)),
    "return": ProposalSpec(
        submission_review.propose_return, required_fields=("submission_ids",), optional_fields=("note",)
    ),
    "reject": ProposalSpec(
        submission_review.propose_rejection, required_fields=("submission_ids",), optional_fields=("note",)
    ),
    "bonus": ProposalSpec(submission_review.propose_bonus, required_fields=("cents_each", "submission_ids")),
}


@extend_schema_serializer(component_name="Proposal")
class OrderCreateSerializer(serializers.Serializer):
    study = EditableRelatedField(queryset=Study.objects.all())
    order = serializers.ChoiceField(list(PROPOSAL_SPECS))
    plan = DraftParametersSerializer(required=False)
    more_places = serializers.IntegerField(min_value=0, max_value=drafts.MAX_PLACES, required=False)
    submission_ids = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="If omitted, `approve` takes every submission for which approval is recommended.",
    )
    note = serializers.CharField(required=False)
    cents_each = _build_cents_field(required=False)


@extend_schema_serializer(component_name="Settlement")
class BonusSettlementSerializer(serializers.Serializer):
    paid = serializers.BooleanField()


class OrderViewSet(ProjectScopedViewSet):
    """Operations that cost money or penalise a participant. A new order is a proposal until it is confirmed."""

    queryset = Order.objects.select_related("study").prefetch_related("items__submission")
    serializer_class = OrderSerializer
    permission_classes = [HasProlificAccess]
    filterset_fields = ["study"]
    role = Role.EDITOR

    def get_serializer(self, instance: Any = None, **kwargs: Any) -> serializers.BaseSerializer:
        """Log the response of any action whose orders have items, since those list submission IDs."""
        if instance is not None:
            returned_orders = instance if kwargs.get("many") else [instance]
            for study in {order.study for order in returned_orders if order.kind in Order.SUBMISSION_KINDS}:
                description = f"Read the orders of {study} by API, with submission IDs"
                log_identifier_access(study.image_set.project, self.request.user, description)
        return super().get_serializer(instance, **kwargs)

    @extend_schema(request=OrderCreateSerializer, responses={201: OrderSerializer})
    def create(self, request: Request) -> Response:
        arguments = self.get_validated_data(OrderCreateSerializer)
        study = arguments.pop("study")
        kind = arguments.pop("order")
        spec = PROPOSAL_SPECS[kind]
        if not set(spec.required_fields) <= set(arguments) <= {*spec.required_fields, *spec.optional_fields}:
            field_names = [*spec.required_fields, *(f"optionally {name}" for name in spec.optional_fields)]
            raise InputError(f"An order to {kind} takes {', '.join(field_names) or 'no other field'}.")
        return self.build_detail_response(spec.propose(study, **arguments), 201)

    @detail_action()
    def confirm(self, request: Request, pk: str) -> Response:
        """Confirm the order and queue its job. Idempotent."""
        return self.build_detail_response(orders.confirm_order(self.get_object(), request.user))

    @detail_action(BonusSettlementSerializer)
    def settle(self, request: Request, pk: str) -> Response:
        """Record whether a bonus whose outcome is unknown was paid, after checking on Prolific."""
        order = self.get_object()
        orders.settle_bonus(order, paid=self.get_validated_data(BonusSettlementSerializer)["paid"], user=request.user)
        return self.build_detail_response(order)


class RecruitmentSerializer(serializers.ModelSerializer):
    class Meta:
        model = Recruitment
        fields = [
            "status",
            "currency",
            "places",
            "minutes",
            "reward",
            "cost",
            "budget",
            "synced",
            "problem",
            "is_underpaying",
            "max_concurrent",
            "unread_message_count",
            "test_studies",
        ]


@extend_schema_serializer(component_name="StudyOnProlific")
class ProlificStudySerializer(ProjectScopedSerializer):
    recruitment = RecruitmentSerializer(allow_null=True)

    class Meta:
        model = Study
        fields = ["id", "prolific_study_id", "recruitment"]


@extend_schema_serializer(component_name="Attachment")
class AttachStudySerializer(serializers.Serializer):
    prolific_study = serializers.CharField(max_length=drafts.MAX_STUDY_REFERENCE_LENGTH)


class BudgetSerializer(serializers.Serializer):
    cents = _build_cents_field()


class DraftUpdateSerializer(serializers.Serializer):
    places = serializers.IntegerField(min_value=1, max_value=drafts.MAX_PLACES)
    minutes = serializers.IntegerField(min_value=1, max_value=drafts.MAX_MINUTES)
    reward = _build_cents_field()
    description = serializers.CharField(max_length=drafts.MAX_DESCRIPTION_LENGTH, required=False)


class ConcurrencySerializer(serializers.Serializer):
    max_concurrent = _build_max_concurrent_field()


class TestStudySerializer(serializers.Serializer):
    email = serializers.EmailField(default="", help_text="If given, a test participant is created first.")


class ProlificStudyViewSet(ScreenersMixin, ProjectScopedViewSet):
    """The Prolific state of each study as of its last sync, by study ID. Amounts are in cents or pence."""

    queryset = Study.objects.select_related("recruitment")
    serializer_class = ProlificStudySerializer
    permission_classes = [HasProlificAccess]
    role = Role.EDITOR

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=False)
    def destinations(self, request: Request) -> Response:
        """List the Prolific account's workspaces and projects."""
        return Response({"results": [destination._asdict() for destination in drafts.list_destinations()]})

    @detail_action(AttachStudySerializer)
    def attach(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        drafts.attach_study(study, self.get_validated_data(AttachStudySerializer)["prolific_study"], request.user)
        return self.build_detail_response(study)

    @detail_action(BudgetSerializer, methods="put")
    def budget(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        recruitment.set_budget(study, self.get_validated_data(BudgetSerializer)["cents"], request.user)
        return self.build_detail_response(study)

    @detail_action(DraftUpdateSerializer, methods="put")
    def draft(self, request: Request, pk: str) -> Response:
        """Change the draft's figures. Nothing is spent."""
        study = self.get_object()
        drafts.update_draft(study, **self.get_validated_data(DraftUpdateSerializer), user=request.user)
        return self.build_detail_response(study)

    @detail_action(ConcurrencySerializer, methods="put")
    def concurrency(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        max_concurrent = self.get_validated_data(ConcurrencySerializer)["max_concurrent"]
        recruitment.set_max_concurrent(study, max_concurrent, request.user)
        return self.build_detail_response(study)

    @detail_action(TestStudySerializer, url_path="test-study")
    def test_study(self, request: Request, pk: str) -> Response:
        """Publish a copy of the draft to the workspace's test participants."""
        study = self.get_object()
        drafts.create_test_study(study, request.user, self.get_validated_data(TestStudySerializer)["email"])
        return self.build_detail_response(study)

    @detail_action(responses=OpenApiTypes.OBJECT, methods="get")
    def messages(self, request: Request, pk: str) -> Response:
        """List the unread messages about the study. Unless you own the project, IDs are hidden."""
        study = self.get_object()
        messages = fetch_unread_messages(get_synced_recruitment(study), ProlificClient.create_for_web_request())
        project = study.image_set.project
        is_owner = project.get_role(request.user) == Role.OWNER
        redact_text = build_redactor(project, request.user, Role.OWNER)
        log_identifier_access(project, request.user, f"Read the messages about {study} by API")
        results = [
            {
                "participant_id": message.sender_id if is_owner else None,
                "sent": message.sent,
                "body": redact_text(message.body),
            }
            for message in messages
        ]
        return Response({"results": results})

    @detail_action()
    def pause(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        pause_recruitment(study, request.user)
        return self.build_detail_response(study)

    @detail_action()
    def sync(self, request: Request, pk: str) -> Response:
        study = self.get_object()
        sync_study_and_messages(study, ProlificClient.create_for_web_request())
        return self.build_detail_response(study)

    @detail_action()
    def subscribe(self, request: Request, pk: str) -> Response:
        """Subscribe to Prolific's webhooks, reusing the workspace's secret if it has one."""
        study = self.get_object()
        subscribe_to_webhooks(study)
        return self.build_detail_response(study)

    @paginated_action()
    def submissions(self, request: Request, pk: str) -> Response:
        """List the submissions, each reconciled with its rater and with a recommendation.

        `participant_id` is null unless you own the project. The request is recorded in the audit log.
        """
        study = self.get_object()
        # Raises InputError for a study that has never been synced.
        get_synced_recruitment(study)
        dataframe = build_submissions_dataframe(reconcile_submissions(study))
        project = study.image_set.project
        is_owner = project.get_role(request.user) == Role.OWNER
        if not is_owner:
            dataframe["participant_id"] = None
            # Participants sometimes paste their ID as the completion code.
            dataframe["code"] = dataframe["code"].map(build_redactor(project, request.user, Role.OWNER))
        id_description = "real IDs" if is_owner else "submission IDs"
        log_identifier_access(project, request.user, f"Read the submissions to {study} by API, with {id_description}")
        return self.build_dataframe_response(dataframe.set_index("submission_id"))


class DemographicsSerializer(serializers.Serializer):
    file = serializers.FileField(
        default=None, help_text="Prolific's demographic export. If omitted, it is downloaded from Prolific."
    )
    use_export = serializers.BooleanField(
        default=False, help_text="Allow the download to count as one of the two exports that Prolific gives a study."
    )


class ProlificExportSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="Prolific's demographic export.")


class ExportExclusionSerializer(serializers.Serializer):
    raters = serializers.ListField(child=serializers.IntegerField(min_value=1, max_value=2**63 - 1), min_length=1)


# Adds the actions on Prolific's export, which need no access to the account, to the view set of studies.
class StudyDemographicsMixin:
    @detail_action(DemographicsSerializer, OpenApiTypes.OBJECT)
    def demographics(self, request: Request, pk: str) -> Response:
        """Import the raters' demographics. The response has aggregate counts only."""
        viewset = cast(ProjectScopedViewSet, self)
        study = viewset.get_object()
        rater_count = import_demographics(
            study, **viewset.get_validated_data(DemographicsSerializer), user=request.user
        )
        return Response({"raters": rater_count, "make_up": count_demographics(study)})

    @detail_action(ProlificExportSerializer, OpenApiTypes.OBJECT, url_path="prolific-comparison")
    def prolific_comparison(self, request: Request, pk: str) -> Response:
        """List the raters without a valid submission in the export, and the reverse. Nothing is changed."""
        viewset = cast(ProjectScopedViewSet, self)
        study = viewset.get_object()
        file = viewset.get_validated_data(ProlificExportSerializer)["file"]
        comparison = export_comparison.compare_with_export(study, file)
        description = f"Compared the raters of {study} with Prolific's export, with real IDs"
        log_identifier_access(study.image_set.project, request.user, description)
        unmatched_raters = [
            {"rater": rater.participant.pk, "reason": rater.reason, "recommended": rater.is_exclusion_recommended}
            for rater in comparison.unmatched_raters
        ]
        return Response(
            {
                "matched": comparison.matched_count,
                "unmatched_raters": unmatched_raters,
                "submissions_without_rater": [row._asdict() for row in comparison.submissions_without_rater],
            }
        )

    @detail_action(ExportExclusionSerializer, OpenApiTypes.OBJECT, url_path="prolific-exclusions")
    def prolific_exclusions(self, request: Request, pk: str) -> Response:
        """Exclude raters that a comparison with Prolific's export listed."""
        viewset = cast(ProjectScopedViewSet, self)
        study = viewset.get_object()
        rater_ids = viewset.get_validated_data(ExportExclusionSerializer)["raters"]
        return Response({"raters": export_comparison.exclude_raters(study, rater_ids, request.user)})

    @detail_action(responses=OpenApiTypes.OBJECT, url_path="undo-prolific-exclusions")
    def undo_prolific_exclusions(self, request: Request, pk: str) -> Response:
        """Undo every exclusion that was based on Prolific's export."""
        study = cast(ProjectScopedViewSet, self).get_object()
        return Response({"raters": export_comparison.undo_exclusions(study, request.user)})
