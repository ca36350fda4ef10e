"""Concurrent simulated raters on raw sockets: an HTTP library would use more CPU than the server under test."""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field

from tests.support.answers import make_answers


@dataclass
class LoadGenerator:
    port: int
    slug: str
    # {kind of request: the duration of each, in seconds}
    latencies: dict = field(default_factory=dict)
    errors: list = field(default_factory=list)
    # {trial ID: its `ms`} for the answers that the server has acknowledged. Each trial's `ms` is unique.
    acknowledged_trials: dict = field(default_factory=dict)
    # Raters who got 409 because no slot was free.
    rejected_count: int = 0
    finished_count: int = 0

    def run(self, rater_ids, **options):
        """Run a session for each of `rater_ids` concurrently, with the `options` of `run_session`."""

        async def run_sessions():
            await asyncio.gather(*(self.run_session(rater_id, **options) for rater_id in rater_ids))

        asyncio.run(run_sessions())
        return self

    async def run_session(
        self,
        rater_id,
        think_time=0.0,
        get_start_delay=lambda rater_id: 0,
        should_stop=lambda: False,
        max_trial_count=None,
    ):
        """Open the study's link, answer the unanswered trials, and finish.

        `think_time` and the result of `get_start_delay` are in seconds. The session is left unfinished if
        `max_trial_count` is set, or once `should_stop` returns true.
        """
        await asyncio.sleep(get_start_delay(rater_id))
        connection = RaterConnection(self.port, self.latencies)
        study_path = f"/s/{self.slug}/"
        try:
            await connection.request("page", "GET", f"{study_path}?PROLIFIC_PID={rater_id}&SESSION_ID={rater_id}")
            status, content = await connection.request(
                "start", "POST", f"{study_path}start/", {"consent": True}, expected_statuses=(200, 409)
            )
            if status == 409:
                self.rejected_count += 1
                return
            unanswered_trials = [trial for trial in json.loads(content)["trials"] if not trial["answers"]]
            for trial in unanswered_trials[:max_trial_count]:
                await connection.request("image", "GET", trial["image_url"])
                await asyncio.sleep(think_time)
                if should_stop():
                    return
                body = {"answers": make_answers(), "ms": 10_000 + trial["id"], "revision": 1}
                await connection.request("answer", "PUT", f"{study_path}trials/{trial['id']}/", body)
                self.acknowledged_trials[trial["id"]] = body["ms"]
            if max_trial_count is None:
                await connection.request("finish", "POST", f"{study_path}finish/", {})
                self.finished_count += 1
        except (OSError, EOFError) as error:
            self.errors.append(repr(error))
        finally:
            connection.close()


class RaterConnection:
    """One keep-alive HTTP connection with its cookies. It appends each request's duration to `latencies`."""

    def __init__(self, port, latencies):
        self.port = port
        self.latencies = latencies
        self.cookies = {}
        self.writer = None

    async def request(self, kind, method, path, body=None, expected_statuses=(200,)):
        """Return (status, content). Raise OSError if the status is not in `expected_statuses`."""
        start_time = time.perf_counter()
        if self.writer is None:
            self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port, limit=2**20)
        data = b"" if body is None else json.dumps(body).encode()
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        self.writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: {cookies}\r\nContent-Type: application/json\r\n"
            f"X-CSRFToken: {self.cookies.get('csrftoken', '')}\r\nContent-Length: {len(data)}\r\n\r\n".encode()
            + data
        )
        headers = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        status = int(headers[9:12])
        if status not in expected_statuses:
            raise OSError(f"{status} for {method} {path}")
        self.cookies.update(re.findall(r"set-cookie: *(\w+)=([^;]*)", headers))
        content = await self.reader.readexactly(int(re.search(r"content-length: (\d+)", headers)[1]))
        self.latencies.setdefault(kind, []).append(time.perf_counter() - start_time)
        return status, content

    def close(self):
        if self.writer:
            self.writer.close()
