import itertools
from contextlib import closing

from faceaudit.lib.concurrency import map_concurrently


def test_map_concurrently_with_unbounded_input_keeps_order_and_reads_only_buffer_size_ahead():
    numbers = itertools.count()
    with closing(map_concurrently(str, numbers, buffer_size=3)) as results:
        assert list(itertools.islice(results, 5)) == ["0", "1", "2", "3", "4"]
    assert next(numbers) == 5 + 3
