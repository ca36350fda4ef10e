"""The HTTP layer of the fake Prolific server: routes, errors, injected faults and pagination."""

import contextlib
import json
import re
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

TOKEN = "fake-prolific-api-token"
WEBHOOK_SECRET_PREFIX = "fake-webhook-secret"
WORKSPACE_ID = "a" * 24
PROJECT_ID = "b" * 24

# (method, path pattern, handler), filled by `register_route`.
ROUTES = []


class Fault(Enum):
    """The ways in which a request gets no response."""

    HANG = auto()
    EXECUTE_THEN_HANG = auto()
    EXECUTE_THEN_DISCONNECT = auto()


class Response(NamedTuple):
    status: int
    # Sent as is if it is bytes, and otherwise as JSON.
    body: Any
    headers: dict[str, str] | None = None


class ApiError(Exception):
    def __init__(self, status, detail):
        body = {"error": {"status": status, "error_code": 140007, "title": "Request failed.", "detail": detail}}
        self.response = Response(status, body)


def require_condition(condition, detail, status=400):
    if not condition:
        raise ApiError(status, detail)


def get_or_404(records_by_id, record_id):
    require_condition(record_id in records_by_id, "Not found.", 404)
    return records_by_id[record_id]


def register_route(method, path):
    """Register a handler, which receives the JSON body or else the query, and then each `ID` segment of `path`."""

    def register_handler(handler):
        ROUTES.append((method, re.compile("/api/v1/" + path.replace("ID", "([^/]+)")), handler))
        return handler

    return register_handler


def format_timestamp(timestamp):
    return timestamp.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class RequestHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        prolific = self.server.prolific
        request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response, fault = prolific.handle_request(self.command, self.path, self.headers, request_body)
        if fault in (Fault.HANG, Fault.EXECUTE_THEN_HANG):
            prolific.shutdown_event.wait(60)
        if fault is None:
            self.write_response(response)

    do_GET = do_POST = do_PATCH = do_DELETE = handle_request

    def write_response(self, response):
        content = encode_body(response.body)
        headers = {"Content-Length": len(content)} | (response.headers or {})
        with contextlib.suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def encode_body(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()
