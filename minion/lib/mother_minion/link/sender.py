"""Sends what waits on disk, and removes it only once the service has stored it or can never take it."""

from __future__ import annotations

import logging
import threading
from pathlib import Path
from typing import Any, Callable

from .. import disk, values
from ..backoff import Backoff
from ..client import Client
from ..errors import MotherError, Outage, Refusal
from .journal import Job, Journal, Result, reference, unstorable
from .spool import Spool

log = logging.getLogger(__name__)

MAX_INLINE_BYTES = 1_000_000
MAX_RETURN_BYTES = 100_000_000
_EVENTS_AT_ONCE = 50


class Sender:
    """Calls `flush` when woken, and again with back-off until it ends well."""

    def __init__(self, flush: Callable[[], None]) -> None:
        self._flush = flush
        self._woken = threading.Event()

    def wake(self) -> None:
        self._woken.set()

    def run(self) -> None:
        backoff = Backoff(0.5, 30)
        while True:
            self._woken.clear()
            delay = None
            try:
                self._flush()
                backoff.reset()
            except (MotherError, OSError) as error:
                delay = max(backoff.next(), error.retry_after if isinstance(error, Outage) else 0)
                log.info("Will send again in %.0f s: %s", delay, error)
            self._woken.wait(delay)


def send_returns(client: Client, journal: Journal, wanted: Callable[[Job], bool]) -> None:
    """One return that the service keeps failing on does not hold up the others."""
    trouble: MotherError | None = None
    for job in journal.held():
        if wanted(job):
            try:
                _send_result(client, "PUT", f"returns/{job['jid']}", reference(job), journal.result(job))
                journal.close(job)
            except MotherError as error:
                trouble = error
    if trouble:
        raise trouble


def send_spooled(client: Client, state: Path) -> None:
    try:
        _send_events(client, Spool(state, "events").waiting())
    finally:
        for path in Spool(state, "scheduled").waiting():
            entry = disk.read_json(path)
            if entry:
                _send_result(client, "POST", "scheduled", entry["job"], entry["result"])
            disk.remove(path)


def _send_events(client: Client, paths: list[Path], at_once: int = _EVENTS_AT_ONCE) -> None:
    for start in range(0, len(paths), at_once):
        batch = paths[start : start + at_once]
        events = [event for event in map(disk.read_json, batch) if event]
        try:
            if events:
                client.call("POST", "events", {"events": events})
        except Refusal as refusal:
            if not refusal.final:
                raise
            if len(batch) > 1:
                _send_events(client, batch, 1)
            else:
                log.error("Dropping the event %s: %s", events[0]["tag"], refusal)
        for path in batch:
            disk.remove(path)


def _send_result(client: Client, method: str, route: str, about: dict[str, Any], result: Result) -> None:
    def attempt(body: Result) -> Refusal | None:
        try:
            client.call(method, route, {**about, **_fitted(client, body)})
        except Refusal as refusal:
            if not refusal.final:
                raise
            return refusal
        return None

    refusal = attempt(result)
    if refusal and refusal.code != "run_unknown":
        # The run must still reach an end.
        refusal = attempt(unstorable(result["retcode"], refusal))
    if refusal:
        log.error("Dropping the return of job %s: %s", about["jid"], refusal)


def _fitted(client: Client, result: Result) -> Result:
    data = values.dumps(result["return"])
    if len(data) > MAX_RETURN_BYTES:
        reason = f"it has {len(data)} bytes and the limit is {MAX_RETURN_BYTES}; return less"
        return unstorable(result["retcode"], reason)
    if len(data) > MAX_INLINE_BYTES:
        return {**{name: value for name, value in result.items() if name != "return"}, "upload": client.upload(data)}
    return result
