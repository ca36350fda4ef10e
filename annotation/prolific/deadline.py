"""API calls with a deadline, for requests in which a rater or a polling page waits."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from django.core.cache import cache

from annotation.prolific.client import ProlificClient
from annotation.prolific.transport import ProlificError

LOOKUP_TIMEOUT_SECONDS = 2.0
# After a timeout, lookups are skipped for this long. Otherwise new arrivals would block the threads that save answers.
CIRCUIT_BREAKER_SECONDS = 15

_lookup_executor = ThreadPoolExecutor(max_workers=8)


def call_with_timeout[Result](
    lookup: Callable[[ProlificClient], Result], *, circuit_name: str = "link", max_attempts: int = 1
) -> Result:
    """Run `lookup` in a thread, because the client's timeout covers neither DNS nor a slowly streamed response.

    `lookup` must not use the database. A timeout suspends only the lookups with the same `circuit_name`.
    """
    cache_key = f"prolific:circuit_open:{circuit_name}"
    if not cache.get(cache_key):
        client = ProlificClient(max_attempts=max_attempts, timeout=2 * LOOKUP_TIMEOUT_SECONDS)
        future = _lookup_executor.submit(lookup, client)
        try:
            return future.result(LOOKUP_TIMEOUT_SECONDS)
        except TimeoutError:
            future.cancel()
            cache.set(cache_key, True, CIRCUIT_BREAKER_SECONDS)
    raise ProlificError(f"Prolific did not respond within {LOOKUP_TIMEOUT_SECONDS:g} s.")
