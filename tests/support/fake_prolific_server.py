"""A loopback HTTP server that implements Prolific's published API specification, and validates requests."""

import hashlib
import json
import re
import threading
from collections import defaultdict
from http.server import ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

import jwt

from tests.support.fake_prolific.account import AccountMixin
from tests.support.fake_prolific.filters import FiltersMixin
from tests.support.fake_prolific.protocol import (
    PROJECT_ID,
    ROUTES,
    TOKEN,
    WEBHOOK_SECRET_PREFIX,
    WORKSPACE_ID,
    ApiError,
    Fault,
    RequestHandler,
    Response,
    require_condition,
)
from tests.support.fake_prolific.studies import ACCOUNT_FEE_RATE, StudiesMixin
from tests.support.fake_prolific.submissions import SubmissionsMixin, get_private_key

__all__ = ["PROJECT_ID", "TOKEN", "WEBHOOK_SECRET_PREFIX", "WORKSPACE_ID", "FakeProlificServer", "Fault"]


class FakeProlificServer(AccountMixin, FiltersMixin, StudiesMixin, SubmissionsMixin):
    """A context manager that serves the API at `url`."""

    def __init__(self):
        self.lock = threading.RLock()
        self.shutdown_event = threading.Event()
        self.id_counter = count(1)
        self.faults_by_pattern = defaultdict(list)

        # Prolific's records, by ID.
        self.studies = {}
        self.submissions = {}
        self.bonus_batches = {}
        self.subscriptions = {}
        self.filter_sets = {}
        self.unread_messages = []
        self.test_participant_emails = []
        # The distinct filter lists of each study's demographic exports, the latest last.
        self.export_filters = defaultdict(list)

        # Histories for assertions: "METHOD /path" of each request, the rewards and messages by submission ID, and
        # the response status of each webhook delivery.
        self.requests = []
        self.rewards_paid = defaultdict(list)
        self.messages_sent = defaultdict(list)
        self.delivery_statuses = []

        # Settings that a test may change.
        self.webhook_secret = None
        self.supports_signed_links = False
        self.key_id = "first"
        self.balance = 100_000
        self.max_page_size = 100
        self.workspace_count = 1
        self.applies_bulk_approvals = True
        self.sends_webhooks = False
        self.supports_test_studies = False
        # The specification wraps a new subscription in a list. Prolific's guide does not.
        self.wraps_new_subscription = True
        self.currency = "GBP"
        self.workspace_fee_rate = ACCOUNT_FEE_RATE
        # How many reads of a study show the undocumented status PROCESSING: from now, and after each change.
        self.pending_processing_reads = 0
        self.processing_reads_per_change = 0

    def __enter__(self):
        self.http_server = ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler)
        self.http_server.prolific = self
        self.url = f"http://127.0.0.1:{self.http_server.server_port}/api/v1/"
        threading.Thread(target=self.http_server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown_event.set()
        self.http_server.shutdown()
        self.http_server.server_close()

    def inject_faults(self, pattern, *faults):
        """Apply `faults`, in order, to the next requests whose "METHOD /path" matches the regex `pattern`.

        Each is a `Fault`, or a (status, body[, headers]) tuple that is returned without executing the request.
        """
        self.faults_by_pattern[pattern] += faults

    def pop_fault(self, request_line):
        for pattern, faults in self.faults_by_pattern.items():
            if faults and re.search(pattern, request_line):
                return faults.pop(0)
        return None

    def count_requests(self, pattern):
        return sum(bool(re.search(pattern, request_line)) for request_line in self.requests)

    def generate_id(self):
        return hashlib.sha256(str(next(self.id_counter)).encode()).hexdigest()[:24]

    def handle_request(self, method, target, headers, request_body):
        """Return (`Response`, None), or (None, `Fault`) for a request that gets no response."""
        url = urlsplit(target)
        request_line = f"{method} {url.path}"
        with self.lock:
            self.requests.append(request_line)
            fault = self.pop_fault(request_line)
            if isinstance(fault, tuple):
                return Response(*fault), None
            if fault is Fault.HANG:
                return None, fault
            response = Response(*self.dispatch_request(method, url, headers, request_body))
        return (None, fault) if fault else (response, None)

    def dispatch_request(self, method, url, headers, request_body):
        """Return (status, body[, headers])."""
        if url.path == "/.well-known/study/jwks.json":
            key = jwt.algorithms.RSAAlgorithm.to_jwk(get_private_key(self.key_id).public_key(), as_dict=True)
            return 200, {"keys": [key | {"kid": self.key_id, "alg": "RS256", "use": "sig", "key_ops": ["verify"]}]}
        if headers.get("Authorization") != f"Token {TOKEN}":
            return 401, {"detail": f"Invalid credentials: {headers.get('Authorization')}"}
        try:
            require_condition(not request_body or headers.get("Content-Type") == "application/json", "Send JSON.", 415)
            for route_method, pattern, handler in ROUTES:
                match = pattern.fullmatch(url.path)
                if match and method == route_method:
                    parameters = json.loads(request_body) if request_body else dict(parse_qsl(url.query))
                    return handler(self, parameters, *match.groups())
            raise ApiError(404, "Not found.")
        except ApiError as error:
            return error.response

    def paginate_records(self, records, query, *, use_offset=False):
        if use_offset:
            page_size = min(int(query.get("limit", 20)), self.max_page_size)
            start = int(query.get("offset", 0))
        else:
            page_size = min(int(query.get("page_size", 20)), self.max_page_size)
            start = page_size * (int(query.get("page", 1)) - 1)
        require_condition(start == 0 or start < len(records), "Invalid page.", 404)
        end = start + page_size
        links = {"next": {"href": f"{self.url}next/" if end < len(records) else None, "title": "Next"}}
        return 200, {"results": records[start:end], "_links": links, "meta": {"count": len(records)}}
