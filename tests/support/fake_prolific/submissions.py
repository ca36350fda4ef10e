"""The fake Prolific server's submissions: participants' actions, reviews, bonuses and the demographic export."""

import functools
import re
import threading
import time
from datetime import UTC, datetime, timedelta

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.fake_prolific.protocol import (
    WORKSPACE_ID,
    format_timestamp,
    get_or_404,
    register_route,
    require_condition,
)
from tests.support.fake_prolific.studies import SIGNED_LINKS_FIELD

REJECTION_CATEGORIES = {
    "TOO_QUICKLY",
    "TOO_SLOWLY",
    "FAILED_CHECK",
    "LOW_EFFORT",
    "NO_CODE",
    "BAD_CODE",
    "NO_DATA",
    "OTHER",
}
PLACE_HOLDING_STATUSES = {"RESERVED", "ACTIVE", "AWAITING REVIEW", "APPROVED"}
DEMOGRAPHIC_EXPORT_HEADER = (
    "Submission id,Participant id,Status,Started at,Time taken,Completion code,Fluent languages,Age,Sex,"
    "Ethnicity simplified,Country of birth,Country of residence,Nationality,Language,Student status"
)
MAX_EXPORT_COUNT = 2


@functools.cache
def get_private_key(key_id):
    """Return an RSA key, which is generated once for each `key_id`."""
    return rsa.generate_private_key(65537, 2048)


class SubmissionsMixin:
    def get_submission_study(self, submission):
        return self.studies[submission.get("parent_study_id") or submission["study_id"]]

    def get_study_submissions(self, study_id):
        return [
            submission
            for submission in self.submissions.values()
            if study_id in (submission["study_id"], submission.get("parent_study_id"))
        ]

    def get_submission_statuses(self, study_id):
        return [submission["status"] for submission in self.get_study_submissions(study_id)]

    def has_free_place(self, study_id):
        """Return whether a new participant could take a place now."""
        study = self.studies[study_id]
        statuses = self.get_submission_statuses(study_id)
        max_concurrent = study.get("submissions_config", {}).get("max_concurrent_submissions", -1)
        return (
            study["status"] == "ACTIVE"
            and sum(status in PLACE_HOLDING_STATUSES for status in statuses) < study["total_available_places"]
            and (max_concurrent == -1 or statuses.count("ACTIVE") < max_concurrent)
        )

    # Participants' actions

    def create_submission(self, study_id, participant_id=None):
        """Take a free place, as a new participant unless `participant_id` is given. Return the mutable record."""
        with self.lock:
            study = self.studies[study_id]
            assert self.has_free_place(study_id)
            assert not self.is_blocked(study, participant_id)
            submission = {
                "id": self.generate_id(),
                "participant": participant_id or self.generate_id(),
                "study_id": study_id,
                "started_at": format_timestamp(datetime.now(UTC)),
                "completed_at": None,
                "entered_code": None,
                "bonus_payments": [],
                "return_requested": None,
            }
            if study["study_type"] != "SINGLE":
                # Each quota is a child study.
                child_id = f"{len(self.submissions) % 2}{study_id[:-1]}"
                submission |= {"study_id": child_id, "parent_study_id": study_id}
            self.submissions[submission["id"]] = submission
            self.set_status(submission["id"], "ACTIVE")
            return submission

    def build_link(self, submission, signing_key_id=None, **claim_overrides):
        """Return the participant's study URL, with a JWT if the study has signed links.

        `signing_key_id` signs with another key than the one that the JWT's header names.
        """
        study = self.get_submission_study(submission)
        values = {
            "PROLIFIC_PID": submission["participant"],
            "STUDY_ID": submission["study_id"],
            "SESSION_ID": submission["id"],
        }
        url = re.sub(r"{{%(\w+)%}}", lambda match: values[match[1]], study["external_study_url"])
        if not study.get(SIGNED_LINKS_FIELD):
            return url
        now = int(time.time())
        claims = {
            "iss": "https://www.prolific.com",
            "iat": now,
            "exp": now + 120,
            "aud": url,
            "sub": submission["id"],
            "prolific": values | {"workspace_id": WORKSPACE_ID},
        }
        key = jwt.Key.load(get_private_key(signing_key_id or self.key_id), "RS256")
        token = jwt.encode(claims | claim_overrides, key, "RS256", {"kid": self.key_id})
        return f"{url}&prolific_token={token}"

    def submit_code(self, submission, code, duration_seconds=120):
        """Complete `submission` with a completion code, so that it awaits review."""
        completed = datetime.fromisoformat(submission["started_at"]) + timedelta(seconds=duration_seconds)
        submission |= {"entered_code": code, "completed_at": format_timestamp(completed)}
        for study_code in self.get_submission_study(submission)["completion_codes"]:
            if study_code["code"] == code and study_code["actions"][0]["action"] == "REQUEST_RETURN":
                submission["return_requested"] = format_timestamp(completed)
        self.set_status(submission["id"], "AWAITING REVIEW")

    def set_status(self, submission_id, status):
        """Set a submission's status, update its study's, and send webhook events if they are enabled."""
        with self.lock:
            submission = self.submissions[submission_id]
            submission["status"] = status
            study = self.get_submission_study(submission)
            statuses = self.get_submission_statuses(study["id"])
            if statuses.count("AWAITING REVIEW") + statuses.count("APPROVED") >= study["total_available_places"]:
                study["status"] = "AWAITING REVIEW" if "AWAITING REVIEW" in statuses else "COMPLETED"
            if not self.sends_webhooks:
                return
            for subscription in self.subscriptions.values():
                if subscription["is_enabled"] and subscription["event_type"] == "submission.status.change":
                    arguments = [subscription["target_url"], *self.build_webhook_event(submission)]
                    threading.Thread(target=self.send_webhook_event, args=arguments).start()

    # API endpoints

    @register_route("GET", "submissions/")
    def list_submissions(self, query):
        study = get_or_404(self.studies, query.get("study"))
        # The list endpoint renames two of the detail endpoint's keys.
        copied_keys = ("id", "status", "started_at", "completed_at", "return_requested")
        records = [
            {key: submission[key] for key in copied_keys}
            | {"participant_id": submission["participant"], "study_code": submission["entered_code"]}
            | {"has_siblings": False}
            for submission in self.get_study_submissions(study["id"])
        ]
        if query.get("ordering") == "-started_at":
            records.reverse()
        return self.paginate_records(records, query)

    @register_route("GET", "submissions/ID/")
    def get_submission(self, query, submission_id):
        return 200, get_or_404(self.submissions, submission_id)

    def approve_submission(self, submission):
        if submission["status"] != "APPROVED":
            study = self.get_submission_study(submission)
            if submission["status"] not in PLACE_HOLDING_STATUSES:
                # A returned or timed-out submission is approved as an extra place.
                self.charge_places(study, 1)
                study["total_available_places"] += 1
            self.rewards_paid[submission["id"]].append(study["reward"])
            self.set_status(submission["id"], "APPROVED")

    @register_route("POST", "submissions/bulk-approve/")
    def approve_submissions(self, body):
        submission_ids = body.get("submission_ids", [])
        require_condition(0 < len(submission_ids) <= 1000, {"submission_ids": ["From 1 to 1,000."]})
        submissions = [get_or_404(self.submissions, submission_id) for submission_id in submission_ids]
        statuses = {submission["status"] for submission in submissions}
        require_condition(statuses <= {"AWAITING REVIEW", "APPROVED"}, "Not awaiting review.")
        if self.applies_bulk_approvals:
            for submission in submissions:
                self.approve_submission(submission)
        return 200, "The request to bulk approve has been made successfully."

    @register_route("POST", "submissions/ID/transition/")
    def apply_submission_transition(self, body, submission_id):
        submission = get_or_404(self.submissions, submission_id)
        status = submission["status"]
        if body.get("action") == "APPROVE":
            require_condition(status in ("AWAITING REVIEW", "TIMED-OUT", "RETURNED", "APPROVED"), "Not submitted.")
            self.approve_submission(submission)
        elif status != "REJECTED":
            category = body.get("rejection_category")
            is_allowed = body.get("action") == "REJECT" and status == "AWAITING REVIEW"
            require_condition(is_allowed, "Not allowed in this status.")
            require_condition(len(body.get("message", "")) >= 100, {"message": ["At least 100 characters."]})
            require_condition(category in REJECTION_CATEGORIES, {"rejection_category": ["Unknown."]})
            self.messages_sent[submission_id].append(f"{category}: {body['message']}")
            self.set_status(submission_id, "REJECTED")
        return 200, submission

    @register_route("POST", "submissions/ID/request-return/")
    def request_return(self, body, submission_id):
        submission = get_or_404(self.submissions, submission_id)
        reasons = body.get("request_return_reasons")
        is_valid = isinstance(reasons, list) and reasons and all(reasons)
        require_condition(is_valid, {"request_return_reasons": ["Required."]})
        submission["return_requested"] = format_timestamp(datetime.now(UTC))
        self.messages_sent[submission_id] += reasons
        return 200, submission

    @register_route("POST", "submissions/bonus-payments/")
    def create_bonus_batch(self, body):
        matches = [re.fullmatch(r"(\w{24}),(\d+(?:\.\d\d?)?)", line) for line in body["csv_bonuses"].splitlines()]
        require_condition(0 < len(matches) <= 200 and all(matches), {"csv_bonuses": ["Up to 200 lines of ID,amount."]})
        study_submission_ids = {submission["id"] for submission in self.get_study_submissions(body["study_id"])}
        require_condition({match[1] for match in matches} <= study_submission_ids, "Not in the study.")
        batch_id = self.generate_id()
        self.bonus_batches[batch_id] = [(match[1], round(100 * float(match[2]))) for match in matches]
        amount = sum(cents for _, cents in self.bonus_batches[batch_id])
        fees = self.add_fee(amount) - amount
        return 201, {"id": batch_id, "amount": amount, "fees": fees, "vat": 0, "total_amount": amount + fees}

    @register_route("POST", "bulk-bonus-payments/ID/pay/")
    def pay_bonus_batch(self, body, batch_id):
        for submission_id, cents in get_or_404(self.bonus_batches, batch_id):
            self.submissions[submission_id]["bonus_payments"].append(cents)
        return 202, "The request to pay bonuses has been accepted."

    @register_route("GET", "studies/ID/demographic-export-history/")
    def get_export_history(self, query, study_id):
        exports = self.export_filters[study_id]
        return 200, {"count": len(exports), "filters": exports[-1] if exports else []}

    @register_route("POST", "studies/ID/demographic-export/")
    def export_demographics(self, body, study_id):
        require_condition(body.keys() == {"filters"}, {"filters": ["Required."]})
        other_exports = [filters for filters in self.export_filters[study_id] if filters != body["filters"]]
        require_condition(len(other_exports) < MAX_EXPORT_COUNT, "The export limit has been reached.")
        self.export_filters[study_id] = [*other_exports, body["filters"]]
        lines = [DEMOGRAPHIC_EXPORT_HEADER]
        for submission in self.get_study_submissions(study_id):
            if submission["status"] == "RETURNED":
                profile = ",".join(["CONSENT_REVOKED"] * 9)
            else:
                profile = "English,34,Female,Black,Ghana,Canada,Canada,English,DATA_EXPIRED"
            cells = [submission[key] for key in ("id", "participant", "status", "started_at")]
            lines.append(",".join([*cells, "120", "CODE", profile]))
        return 200, "\n".join(lines).encode()
