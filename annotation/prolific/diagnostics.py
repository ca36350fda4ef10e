"""Read-only requests that compare Prolific's responses with what the client assumes. Results quote no rater's data."""

from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from annotation.prolific.client import STABLE_STUDY_STATUSES, ProlificClient, parse_timestamp
from annotation.prolific.filters import BLOCKLIST_IDS
from annotation.prolific.link_verification import PROLIFIC_ID_PATTERN
from annotation.prolific.models import Recruitment, Submission
from annotation.prolific.money import MINIMUM_HOURLY_RATES
from annotation.prolific.transport import Json, ProlificError

NUMBER = (int, float)
OPTIONAL_TEXT = (str, type(None))
SUBMISSION_STATUSES = (*Submission.PLACE_HOLDING_STATUSES, *Submission.SETTLED_STATUSES, Submission.TIMED_OUT)
# Fees and VAT are assumed to add less than this multiple of the rewards.
MAX_COST_RATIO = 2
# The difference that rounding can cause between two totals, as a fraction.
COST_TOLERANCE = 0.01
MAX_SEARCHED_PROJECTS = 10


class Verdict(StrEnum):
    OK = "ok"
    MISMATCH = "MISMATCH"
    SKIPPED = "not checked"


class CheckResult(NamedTuple):
    name: str
    verdict: Verdict
    detail: str = ""


class MismatchError(Exception):
    """A response contradicts an assumption."""


class NothingToCheckError(Exception):
    """The account lacks the record that a check needs."""


def run_checks(client: ProlificClient, prolific_study_id: str = "") -> Iterator[CheckResult]:
    """Check the account with one study: `prolific_study_id`, or else the first published one that is found."""
    checker = _Checker(client, prolific_study_id)
    checks: dict[str, Callable[[], None]] = {
        "Token": checker.check_token,
        "Workspaces and projects": checker.check_workspaces,
        "Balance": checker.check_balance,
        "Cost calculator": checker.check_calculator,
        "Screeners": checker.check_filters,
        "Eligibility count": checker.check_eligibility_count,
        "Filter sets": checker.check_filter_sets,
        "Unread messages": checker.check_messages,
        "Webhooks": checker.check_webhooks,
        "Keys of signed links": checker.check_signing_keys,
        "Study": checker.check_study,
        "Study cost": checker.check_study_cost,
        "Submission list": checker.check_submission_list,
        "Submission": checker.check_submission,
        "Demographic export history": checker.check_export_history,
    }
    for name, check in checks.items():
        result = _run_check(name, check)
        yield result
        if check == checker.check_token and result.verdict != Verdict.OK:
            return


def _run_check(name: str, check: Callable[[], None]) -> CheckResult:
    try:
        check()
    except NothingToCheckError as error:
        return CheckResult(name, Verdict.SKIPPED, str(error))
    except (MismatchError, ProlificError) as error:
        return CheckResult(name, Verdict.MISMATCH, str(error))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        return CheckResult(name, Verdict.MISMATCH, f"The response has another structure ({type(error).__name__}).")
    return CheckResult(name, Verdict.OK)


def _expect(condition: object, message: str) -> None:
    if not condition:
        raise MismatchError(message)


def _expect_fields(record: Json, **expected_types: type | tuple[type, ...]) -> None:
    for name, expected_type in expected_types.items():
        _expect(name in record, f"The field “{name}” is missing.")
        _expect(isinstance(record[name], expected_type), f"The field “{name}” has type {type(record[name]).__name__}.")


def _expect_member(value: Any, known_values: Collection[str], description: str) -> None:
    _expect(value in known_values, f"The {description} “{str(value)[:40]}” is not known.")


class _Checker:
    """The checks run in order, and later ones use the records that earlier ones found."""

    def __init__(self, client: ProlificClient, study_id: str) -> None:
        self.client = client
        self.study_id = study_id
        self.workspace_id = ""
        self.project_ids: list[str] = []
        self.study: Json = {}
        self.submissions: list[Json] = []

    def get_workspace_id(self) -> str:
        if not self.workspace_id:
            raise NothingToCheckError("No workspace was found.")
        return self.workspace_id

    def get_study(self) -> Json:
        if not self.study:
            raise NothingToCheckError("No study was found. Create a draft, which is free, and check again.")
        return self.study

    def check_token(self) -> None:
        _expect_fields(self.client.read_resource("users/me/"), id=str)

    def check_workspaces(self) -> None:
        for workspace in self.client.list_workspaces():
            self.project_ids += [project["id"] for project in self.client.list_projects(workspace["id"])]
        _expect(self.project_ids, "The account has no project.")
        project_id = self.client.get_study(self.study_id).get("project") if self.study_id else self.project_ids[0]
        _expect(project_id, "The study has no “project” field.")
        self.workspace_id = self.client.get_workspace_id(str(project_id))

    def check_balance(self) -> None:
        balance = self.client.get_balance(self.get_workspace_id())
        _expect_fields(balance, available_balance=NUMBER)
        _expect_member(balance["currency_code"], MINIMUM_HOURLY_RATES, "currency")

    def check_calculator(self) -> None:
        cost = self.client.calculate_cost(reward=100, places=10)
        _expect(1000 <= cost < 1000 * MAX_COST_RATIO, f"Ten places at 100 cents cost {cost}, which is not in cents.")

    def check_filters(self) -> None:
        catalogue = {entry["filter_id"]: entry for entry in self.client.list_filters(self.get_workspace_id())}
        for filter_id in ("age", *BLOCKLIST_IDS):
            _expect(filter_id in catalogue, f"There is no filter “{filter_id}”.")
        _expect(catalogue["age"].get("type") == "range", "The filter “age” is not a range.")
        has_choices = any(isinstance(entry.get("choices"), dict) and entry["choices"] for entry in catalogue.values())
        _expect(has_choices, "No filter has a mapping of “choices”.")

    def check_eligibility_count(self) -> None:
        age_filter = {"filter_id": "age", "selected_range": {"lower": 18, "upper": 30}}
        total_count = self.client.count_eligible_participants(self.get_workspace_id(), [])
        filtered_count = self.client.count_eligible_participants(self.get_workspace_id(), [age_filter])
        _expect(0 < filtered_count < total_count, f"An age filter leaves {filtered_count} of {total_count} people.")

    def check_filter_sets(self) -> None:
        for filter_set in self.client.list_filter_sets(self.get_workspace_id())[:1]:
            _expect_fields(filter_set, name=OPTIONAL_TEXT)
            for study_filter in self.client.get_filter_set_filters(filter_set["id"]):
                _expect_fields(study_filter, filter_id=str)

    def check_messages(self) -> None:
        _expect_fields(self.client.read_resource("messages/unread/"), results=list)
        for message in self.client.list_unread_messages():
            _expect(message.sender_id and message.sent, "A message has no sender or no time.")

    def check_webhooks(self) -> None:
        for subscription in self.client.list_subscriptions(self.get_workspace_id()):
            _expect_fields(subscription, event_type=str, target_url=str)
        for secret in self.client.read_resource("hooks/secrets/", workspace_id=self.workspace_id)["results"]:
            _expect_fields(secret, value=str, workspace_id=str)

    def check_signing_keys(self) -> None:
        keys = self.client.get_signing_keys()["keys"]
        _expect(keys, "The key set is empty.")
        for key in keys:
            _expect_fields(key, kid=str, n=str, e=str)

    def check_study(self) -> None:
        study_id = self.study_id or self._find_study_id()
        if study_id:
            self.study = self.client.get_study(study_id) | {"id": study_id}
        study = self.get_study()
        _expect_member(study["status"], (*STABLE_STUDY_STATUSES, Recruitment.PUBLISHING), "status")
        _expect_fields(
            study,
            reward=NUMBER,
            total_available_places=NUMBER,
            estimated_completion_time=NUMBER,
            external_study_url=OPTIONAL_TEXT,
            completion_codes=list,
            filters=list,
            project=str,
            is_underpaying=(bool, type(None)),
        )
        for code in study["completion_codes"]:
            _expect_fields(code, code=OPTIONAL_TEXT, code_type=str)

    def check_study_cost(self) -> None:
        study = self.get_study()
        cost = self.client.get_projected_cost(study["id"])
        _expect(0 < cost.rewards <= cost.total < cost.rewards * MAX_COST_RATIO, "The projected cost is implausible.")
        _expect_member(cost.currency, MINIMUM_HOURLY_RATES, "currency")
        _expect(study.get("currency_code") in (None, cost.currency), "The study and its cost differ in currency.")
        if study.get("total_cost"):
            expected_cost = round(study["reward"] * study["total_available_places"] * cost.total / cost.rewards)
            _expect(
                abs(study["total_cost"] - expected_cost) <= COST_TOLERANCE * expected_cost,
                f"The study's total_cost is {study['total_cost']:.0f}, but its places cost {expected_cost} with fees "
                "and VAT.",
            )

    def check_submission_list(self) -> None:
        study = self.get_study()
        page = self.client.read_resource("submissions/", study=study["id"], ordering="-started_at")
        self.submissions = page["results"]
        if not self.submissions:
            _expect(not study.get("number_of_submissions"), "The study has submissions, but none is listed.")
            raise NothingToCheckError("The study has no submissions.")
        for submission in self.submissions:
            _expect_fields(submission, id=str, participant_id=str, started_at=str, return_requested=OPTIONAL_TEXT)
            _expect_member(submission["status"], SUBMISSION_STATUSES, "submission status")
            has_hexadecimal_ids = all(
                PROLIFIC_ID_PATTERN.fullmatch(submission[key]) for key in ("id", "participant_id")
            )
            _expect(has_hexadecimal_ids, "An ID is not 24 hexadecimal digits.")
        start_times = list(filter(None, (parse_timestamp(submission["started_at"]) for submission in self.submissions)))
        _expect(len(start_times) == len(self.submissions), "A start time is not in ISO 8601 format.")
        _expect(start_times == sorted(start_times, reverse=True), "The list is not ordered by start time.")
        expected_count = (page.get("meta") or {}).get("count") or 0
        listed_count = len(self.client.list_submissions(study["id"]))
        _expect(listed_count >= expected_count, f"The pages hold {listed_count} of {expected_count} submissions.")

    def check_submission(self) -> None:
        if not self.submissions:
            raise NothingToCheckError("No submission was found.")
        listed_submission = self.submissions[0]
        submission = self.client.get_submission(listed_submission["id"])
        _expect(submission.participant_id == listed_submission["participant_id"], "The list has another participant.")
        _expect(self.study["id"] in submission.study_ids, "Neither study_id nor parent_study_id is the study's ID.")

    def check_export_history(self) -> None:
        _expect_fields(self.client.get_export_history(self.get_study()["id"]), count=int, filters=list)

    def _find_study_id(self) -> str:
        """Prefer a published study, which can have submissions."""
        draft_id = ""
        for project_id in self.project_ids[:MAX_SEARCHED_PROJECTS]:
            for study in self.client.list_studies(project_id):
                if study.get("status") not in (Recruitment.DRAFT, Recruitment.SCHEDULED):
                    return study["id"]
                draft_id = study["id"]
        return draft_id
