"""State runs take turns, whether a job, a schedule or `salt-call` starts them."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from pathlib import Path
from typing import Iterator

import psutil

from .. import disk
from ..settings import Opts, Settings
from . import salt_internals

log = logging.getLogger(__name__)

_LOCK = "ordered.lock"


def last_turn(settings: Settings) -> object:
    """Changes whenever a state run ends."""
    return disk.signature(settings.state / _LOCK)


def _mark_end(lock: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(lock)


@contextlib.contextmanager
def state_lock(settings: Settings, opts: Opts) -> Iterator[bool]:
    """Waits until no other state run is under way. Gives whether it had to."""
    running = salt_internals.state_run_pids(opts)
    if running and running & {parent.pid for parent in psutil.Process().parents()}:
        # A state has started this command and waits for it. Salt lets a sync through, and refuses a second state run.
        yield False
        return
    lock = settings.state / _LOCK
    with contextlib.ExitStack() as held:
        waited = False
        try:
            held.enter_context(disk.locked(lock, wait=False))
        except BlockingIOError:
            waited = True
            log.warning("Waiting for the state run that is under way")
            held.enter_context(disk.locked(lock))
        held.callback(_mark_end, lock)
        # A run with `concurrent=True` holds no lock, but Salt would refuse to start another beside it.
        while salt_internals.state_run_pids(opts):
            waited = True
            time.sleep(0.2)
        yield waited
