"""OpenMP's threads stop spinning while other programs want their cores."""

import os
import sys
import threading
import time

import pytest
import torch

from onmt.training import crowding

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP and /proc are Linux's")


def wait_until(is_true):
    for _ in range(3000):
        if is_true():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def test_the_idle_team_comes_and_goes_with_the_crowd(monkeypatch):
    crowded, threads = threading.Event(), lambda: set(os.listdir("/proc/self/task"))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(crowding, "_SECONDS_BETWEEN_LOOKS", 0.01)
    monkeypatch.setattr(crowding, "_seconds_waited", lambda: time.monotonic() * crowded.is_set())
    before = threads()
    with crowding.sleeping_when_crowded():
        watcher = threads() - before
        crowded.set()
        wait_until(lambda: len(threads() - before - watcher) >= len(os.sched_getaffinity(0)))
        crowded.clear()
        wait_until(lambda: threads() - before == watcher)
    wait_until(lambda: not threads() - before)


def test_the_kernel_reports_the_time_without_a_core():
    assert crowding._seconds_waited() > 0
