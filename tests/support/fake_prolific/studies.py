"""The fake Prolific server's studies: drafts, transitions, costs and test studies."""

import copy
import math
from datetime import datetime
from statistics import median

from tests.support.fake_prolific.protocol import PROJECT_ID, get_or_404, register_route, require_condition

SIGNED_LINKS_FIELD = "is_external_study_url_secure"
REQUIRED_STUDY_FIELD_TYPES = {
    "name": str,
    "description": str,
    "external_study_url": str,
    "prolific_id_option": str,
    "total_available_places": int,
    "estimated_completion_time": int,
    "reward": int,
}
OPTIONAL_STUDY_FIELDS = {
    "internal_name",
    "project",
    "completion_codes",
    "maximum_allowed_time",
    "device_compatibility",
    "filters",
    "filter_set_id",
    "study_type",
    "submissions_config",
    SIGNED_LINKS_FIELD,
    "content_warnings",
    "content_warning_details",
}
# A completion code's action: the other keys that it takes.
CODE_ACTION_KEYS = {"MANUALLY_REVIEW": set(), "AUTOMATICALLY_APPROVE": set(), "REQUEST_RETURN": {"return_reason"}}
# (status, action): the resulting status.
STUDY_TRANSITIONS = {
    ("UNPUBLISHED", "PUBLISH"): "ACTIVE",
    ("UNPUBLISHED", "SCHEDULE_PUBLISH"): "SCHEDULED",
    ("SCHEDULED", "CANCEL_PUBLISH"): "UNPUBLISHED",
    ("ACTIVE", "PAUSE"): "PAUSED",
    ("ACTIVE", "STOP"): "COMPLETED",
    ("PAUSED", "START"): "ACTIVE",
    ("PAUSED", "STOP"): "COMPLETED",
    ("AWAITING REVIEW", "START"): "ACTIVE",
}
PUBLISHED_STUDY_EDITABLE_FIELDS = {"internal_name", "total_available_places", "submissions_config"}
MINIMUM_HOURLY_RATE = 600
# The academic fee, which the cost calculator applies.
ACCOUNT_FEE_RATE = 1 / 3


def validate_submissions_config(config):
    known_keys = {"max_submissions_per_participant", "max_concurrent_submissions"}
    is_valid = config.keys() <= known_keys and all(value == -1 or value >= 1 for value in config.values())
    require_condition(is_valid, {"submissions_config": ["Invalid."]})


def validate_study_body(body):
    invalid_keys = [
        key
        for key, expected_type in REQUIRED_STUDY_FIELD_TYPES.items()
        if type(body.get(key)) is not expected_type or not body[key]
    ]
    require_condition(not invalid_keys, {key: ["This field is required."] for key in invalid_keys})
    require_condition(body.keys() <= {*REQUIRED_STUDY_FIELD_TYPES, *OPTIONAL_STUDY_FIELDS}, ["Unknown field."])
    minutes = body["estimated_completion_time"]
    require_condition(body["reward"] * 60 >= MINIMUM_HOURLY_RATE * minutes, {"reward": ["Under the minimum."]})
    min_time_limit = 2 + 2 * minutes + 2 * math.sqrt(minutes)
    time_limit = body.get("maximum_allowed_time", min_time_limit)
    require_condition(time_limit >= min_time_limit, {"maximum_allowed_time": ["Too short."]})
    require_condition(body["prolific_id_option"] in ("url_parameters", "question", "not_required"), ["Unknown option."])
    devices = set(body.get("device_compatibility", []))
    require_condition(devices <= {"desktop", "tablet", "mobile"}, ["Unknown device."])
    require_condition(body.get("project") == PROJECT_ID, {"project": ["Unknown."]})
    require_condition(body.get("study_type", "SINGLE") in ("SINGLE", "QUOTA"), {"study_type": ["Unknown."]})
    filters = body.get("filters") or []
    require_condition(not (filters and body.get("filter_set_id")), "A filter set cannot be combined with filters.")
    has_quotas = any("weightings" in study_filter for study_filter in filters)
    require_condition(has_quotas == (body.get("study_type") == "QUOTA"), "Weightings need the study type QUOTA.")
    validate_submissions_config(body.get("submissions_config", {}))
    codes = body.get("completion_codes", [])
    distinct_codes = {code["code"] for code in codes}
    require_condition(0 < len(codes) == len(distinct_codes), {"completion_codes": ["Must be unique."]})
    for code in codes:
        for action in code["actions"]:
            require_condition(action.keys() - {"action"} == CODE_ACTION_KEYS.get(action["action"]), ["Bad action."])


class StudiesMixin:
    def add_fee(self, cents):
        """Add the workspace's fee, which may differ from the account's."""
        return round(cents * (1 + self.workspace_fee_rate))

    def is_underpaying(self, study):
        """Compare the reward, without bonuses, with the median duration. None until a submission is complete."""
        durations = [
            datetime.fromisoformat(submission["completed_at"]) - datetime.fromisoformat(submission["started_at"])
            for submission in self.get_study_submissions(study["id"])
            if submission["completed_at"]
        ]
        if not durations:
            return None
        return study["reward"] * 3600 < MINIMUM_HOURLY_RATE * median(durations).total_seconds()

    def serialize_study(self, study):
        computed_fields = {
            "total_cost": float(self.add_fee(study["reward"] * study["total_available_places"])),
            "currency_code": self.currency,
            "is_underpaying": self.is_underpaying(study),
            "number_of_submissions": len(self.get_study_submissions(study["id"])),
        }
        return copy.deepcopy(computed_fields | study)

    @register_route("GET", "projects/ID/studies/")
    def list_studies(self, query, project_id):
        keys = ("id", "name", "internal_name", "status")
        return self.paginate_records([{key: study.get(key) for key in keys} for study in self.studies.values()], query)

    @register_route("POST", "study-cost-calculator/")
    def calculate_cost(self, body):
        reward = body.get("reward")
        places = body.get("total_available_places")
        require_condition(type(reward) is int and type(places) is int, ["Must be integers."])
        return 200, {"total_cost": float(round(reward * places * (1 + ACCOUNT_FEE_RATE)))}

    @register_route("POST", "studies/")
    def create_study(self, body):
        validate_study_body(body)
        self.validate_filters(body.get("filters", []))
        if body.get(SIGNED_LINKS_FIELD):
            require_condition(self.supports_signed_links, {SIGNED_LINKS_FIELD: ["Not available in this workspace."]})
        study = {SIGNED_LINKS_FIELD: False, "study_type": "SINGLE", "filters": []} | body
        study |= {"id": self.generate_id(), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        return 201, self.serialize_study(study)

    @register_route("GET", "studies/ID/")
    def get_study(self, query, study_id):
        record = self.serialize_study(get_or_404(self.studies, study_id))
        if self.pending_processing_reads:
            self.pending_processing_reads -= 1
            record["status"] = "PROCESSING"
        return 200, record

    @register_route("GET", "studies/ID/cost/")
    def get_study_cost(self, query, study_id):
        study = get_or_404(self.studies, study_id)
        approved_count = self.get_submission_statuses(study_id).count("APPROVED")
        is_projected = query.get("is_projected") == "true"
        rewards = study["reward"] * (study["total_available_places"] if is_projected else approved_count)
        bonuses = sum(sum(submission["bonus_payments"]) for submission in self.get_study_submissions(study_id))

        def build_breakdown(cents):
            amounts = {"rewards": cents, "fees": self.add_fee(cents) - cents, "tax": 0}
            return {key: {"amount": amount, "currency": self.currency} for key, amount in amounts.items()}

        return 200, {"rewards": build_breakdown(rewards), "bonuses": build_breakdown(bonuses)}

    @register_route("DELETE", "studies/ID/")
    def delete_study(self, query, study_id):
        require_condition(get_or_404(self.studies, study_id)["status"] == "UNPUBLISHED", "Only drafts can be deleted.")
        del self.studies[study_id]
        return 200, {}

    @register_route("PATCH", "studies/ID/")
    def update_study(self, body, study_id):
        study = get_or_404(self.studies, study_id)
        if study["status"] == "UNPUBLISHED":
            validate_study_body({key: value for key, value in study.items() if key not in ("id", "status")} | body)
            self.validate_filters(body.get("filters", []))
        else:
            require_condition(body.keys() <= PUBLISHED_STUDY_EDITABLE_FIELDS, "The study has been published.")
            validate_submissions_config(body.get("submissions_config", {}))
            if "total_available_places" in body:
                added_places = body["total_available_places"] - study["total_available_places"]
                require_condition(added_places > 0, "The places can only increase.")
                self.charge_places(study, added_places)
                self.pending_processing_reads = self.processing_reads_per_change
                if study["status"] == "COMPLETED":
                    study["status"] = "ACTIVE"
        study |= body
        return 200, self.serialize_study(study)

    def charge_places(self, study, place_count):
        cost = self.add_fee(study["reward"] * place_count)
        require_condition(cost <= self.balance, "Insufficient funds.")
        self.balance -= cost

    @register_route("POST", "studies/ID/transition/")
    def apply_study_transition(self, body, study_id):
        study = get_or_404(self.studies, study_id)
        transition = (study["status"], body.get("action"))
        require_condition(transition in STUDY_TRANSITIONS, "Not allowed in this status.")
        if body["action"] == "PUBLISH":
            self.charge_places(study, study["total_available_places"])
        study["status"] = STUDY_TRANSITIONS[transition]
        self.pending_processing_reads = self.processing_reads_per_change
        return 200, self.serialize_study(study)

    @register_route("POST", "researchers/participants/")
    def create_test_participant(self, body):
        require_condition(self.supports_test_studies, "This feature is not enabled.", 403)
        require_condition(body.keys() == {"email"}, {"email": ["Required."]})
        require_condition(body["email"] not in self.test_participant_emails, {"email": ["Already in use."]})
        self.test_participant_emails.append(body["email"])
        return 201, {"participant_id": self.generate_id()}

    @register_route("POST", "studies/ID/test-study")
    def create_test_study(self, body, study_id):
        study = get_or_404(self.studies, study_id)
        require_condition(self.supports_test_studies, "This feature is not enabled.", 403)
        require_condition(self.test_participant_emails, "Create a test participant first.")
        require_condition(study["status"] == "UNPUBLISHED", "The study must be a draft.")
        test_study = copy.deepcopy(study) | {"id": self.generate_id(), "status": "ACTIVE"}
        self.studies[test_study["id"]] = test_study
        return 200, {"study_id": test_study["id"], "study_url": f"https://app.prolific.com/studies/{test_study['id']}"}
