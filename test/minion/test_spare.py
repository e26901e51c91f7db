import os
from pathlib import Path

import pytest

from mother_minion.runner.spare import has_idle_core


@pytest.mark.parametrize(("runnable", "idle"), [(1, True), (4, True), (5, False)])
def test_a_core_is_idle_while_the_runnable_tasks_are_no_more_than_the_cores(monkeypatch, runnable, idle):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(Path, "read_text", lambda _: f"9.00 9.00 9.00 {runnable}/812 4242\n")
    assert has_idle_core() is idle


def test_a_masked_file_counts_as_idle(monkeypatch):
    monkeypatch.setattr(Path, "read_text", lambda _: "")
    assert has_idle_core()


def test_a_machine_that_does_not_tell_counts_as_idle(monkeypatch):
    def missing(_):
        raise FileNotFoundError

    monkeypatch.setattr(Path, "read_text", missing)
    assert has_idle_core()
