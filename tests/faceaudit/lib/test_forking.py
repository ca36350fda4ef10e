import os
import sys
import time

import pytest

from faceaudit.lib import forking
from faceaudit.lib.forking import call_in_two_processes


@pytest.fixture(autouse=True)
def use_two_cpus(monkeypatch):
    monkeypatch.setattr(forking, "CPU_COUNT", 2)


def wait_for_child():
    time.sleep(1)
    return os.getpid()


def test_call_in_two_processes_returns_results_in_order_from_both():
    parent_id, middle, child_id = call_in_two_processes([wait_for_child], [lambda: "middle", os.getpid])
    assert (parent_id, middle) == (os.getpid(), "middle")
    assert (child_id != parent_id) == (sys.platform == "linux")


@pytest.mark.parametrize("fail", [lambda: os._exit(1), lambda: time.sleep(60), lambda: 1 / 0])
def test_call_in_two_processes_with_failed_child_repeats_its_calls(monkeypatch, fail):
    monkeypatch.setattr(forking, "CHILD_TIMEOUT_SECONDS", 0.1)
    parent_id = os.getpid()
    calls = [lambda: "done" if os.getpid() == parent_id else fail()] * 2
    assert call_in_two_processes([lambda: time.sleep(0.3)], calls) == [None, "done", "done"]
