"""The sync loop: claims jobs for a runner, sends heartbeats, and sees each claimed job to a stored return."""

from __future__ import annotations

import contextlib
import logging
import os
import random
import secrets
import threading
import time
from typing import Any, Callable, Iterator, Protocol

from .. import disk
from ..backoff import Backoff
from ..client import Client
from ..content import placement
from ..errors import MotherError, Outage, Refusal
from ..settings import Settings
from . import wake
from .doorbell import Doorbell
from .journal import Job, Journal, failure, reference
from .results import MAX_INLINE_BYTES
from .sender import Sender, send_returns, send_spooled

log = logging.getLogger(__name__)

_HEARTBEAT = 15
#: For this many seconds, a minion that waits for its key or its certificate asks often.
_EAGER = 300


class Runner(Protocol):
    """Does the work of jobs. It runs each inside `Journal.starting`, and ends it with `Journal.finish`."""

    #: What it can do that the service must not assume, as the protocol names it.
    features: tuple[str, ...]

    def start(self, job: Job) -> None:
        """Takes a journalled job, and does not wait for it."""

    def cancel(self, job: Job) -> None:
        """Ends a job that has not started. One that has goes on."""

    def kill(self, job: Job) -> None:
        """Ends a job, started or not, and sees that it gets a return."""

    def refresh(self) -> None:
        """Something that the runner keeps warm may be stale."""

    def online(self) -> None:
        """A sync has worked, for the first time or after a failure."""


def spawn(work: Callable[[], None]) -> None:
    """A thread that the engine cannot do without: if it fails the engine ends, and Salt starts another."""

    def guarded() -> None:
        try:
            work()
        except BaseException:
            log.critical("Mother's engine failed and will be restarted", exc_info=True)
            os._exit(1)

    threading.Thread(target=guarded, daemon=True).start()


class Link:
    def __init__(self, settings: Settings, client: Client, journal: Journal, runner: Runner) -> None:
        self._settings = settings
        self._client = client
        self._journal = journal
        self._runner = runner
        self._instance = secrets.token_hex(16)
        self._rung = threading.Event()
        self._syncing = threading.Lock()
        self._doorbell = Doorbell(client, self._rung.set, self._doorbell_lost)
        self._backoff = Backoff(1, 60)
        self._eager_until: float | None = time.monotonic() + _EAGER
        self._online = False
        self._complaint = ""
        self._prune_at = 0.0
        # Apart, so that a long upload or a flood of events never delays an ordinary return.
        self._small = Sender(lambda: send_returns(client, journal, self._is_small))
        self._large = Sender(lambda: send_returns(client, journal, lambda job: self._is_large(job) is True))
        self._senders = [self._small, self._large, Sender(lambda: send_spooled(client, settings.state))]

    def run(self, stop: threading.Event) -> None:
        """Works until `stop` is set, or until the process that started this one is gone."""
        parent = os.getppid()
        with disk.locked(self._settings.state / "engine.lock"):
            nudges = wake.listen(self._settings.state)
            spawn(lambda: self._obey(nudges))
            adopted = self._recover()
            for work in [self._sync_forever, *(sender.run for sender in self._senders)]:
                spawn(work)
            if self._settings.mqtt:
                spawn(self._doorbell.run)
            while not stop.wait(2) and os.getppid() == parent:
                adopted = [job for job in adopted if not self._end_adopted_if_dead(job)]
            self._leave()

    def _recover(self) -> list[Job]:
        """Gives the jobs of an earlier engine whose processes still live."""
        adopted = []
        for job in self._journal.held():
            if self._journal.may_resume(job):
                self._runner.start(job)
            elif not self._end_adopted_if_dead(job):
                adopted.append(job)
        return adopted

    def _end_adopted_if_dead(self, job: Job) -> bool:
        return self._journal.end_if_dead(
            job, failure("The minion stopped before this job returned. It was not run again.")
        )

    def _obey(self, nudges: Iterator[bytes]) -> None:
        for reason in nudges:
            if reason == wake.SEND:
                self._send()
            elif reason == wake.RETURN:
                self._small.wake()
            elif reason == wake.SYNC:
                self._rung.set()
            elif reason == wake.REFRESH:
                self._runner.refresh()
            elif reason == wake.RESTART:
                # Not in the middle of a sync, whose claims would be lost.
                with self._syncing:
                    os._exit(0)

    def _send(self) -> None:
        for sender in self._senders:
            sender.wake()

    def _is_small(self, job: Job) -> bool:
        """Hands a large one over."""
        is_large = self._is_large(job)
        if is_large:
            self._large.wake()
        return is_large is False

    def _is_large(self, job: Job) -> bool | None:
        size = self._journal.result_size(job)
        return None if size is None else size > MAX_INLINE_BYTES

    def _doorbell_lost(self) -> None:
        # The service should hear that this minion now polls, but not from the whole fleet in one second.
        timer = threading.Timer(random.uniform(0.5, 5), self._rung.set)
        timer.daemon = True
        timer.start()

    def _sync_forever(self) -> None:
        while True:
            self._rung.clear()
            try:
                with self._syncing:
                    delay = self._sync()
                self._backoff.reset()
            except (MotherError, OSError) as error:
                delay = self._delay_after(error)
            self._wait(delay)

    def _wait(self, delay: float) -> None:
        """Until rung, or for `delay` seconds, or until a heartbeat is due for a job that is still held."""
        if delay > _HEARTBEAT:
            if self._rung.wait(_HEARTBEAT) or self._journal.held():
                return
            delay -= _HEARTBEAT
        self._rung.wait(delay)

    def _sync(self) -> float:
        """Gives the seconds until the next sync."""
        body = self._sync_body()
        answer = self._client.call("POST", "sync", body)
        placement.note(self._settings.state, answer.get("placement"))
        for job in answer.get("cancel", []):
            self._runner.cancel(job)
        for job in answer["jobs"]:
            if self._journal.claim(job):
                self._runner.start(job)
        del self._doorbell.tickets[: len(body["tickets"])]
        for job in answer.get("kill", []):
            self._runner.kill(job)
        if body["holding"]:
            self._send()  # In case a job died between its return and its nudge.
        if body["holding"] or answer["jobs"]:
            self._journal.note_heartbeat()
        if answer.get("brokerId"):
            self._eager_until = None
        elif self._eager_until is None:  # A new key has no certificate yet.
            self._eager_until = time.monotonic() + _EAGER
        self._doorbell.follow(answer.get("brokerId"), recovered=not self._online)
        if not self._online:
            self._come_online()
        if time.monotonic() > self._prune_at:
            self._prune_at = time.monotonic() + 3600
            self._journal.prune()

        if answer.get("more"):
            return 0
        delays = [answer["checkIn"]]
        if body["transport"] == "poll":
            delays.append(self._settings.poll_interval)
            if self._settings.mqtt and self._is_eager():
                delays.append(2)
        return float(min(delays))

    def _is_eager(self) -> bool:
        return self._eager_until is not None and time.monotonic() < self._eager_until

    def _sync_body(self) -> dict[str, Any]:
        holding = [reference(job) for job in self._journal.held()]
        features = [*self._runner.features, "tickets"]
        body = {
            "instance": self._instance,
            "holding": holding,
            "features": features,
            "tickets": self._doorbell.tickets[:],
        }
        if self._doorbell.subscribed:
            return {**body, "transport": "mqtt"}
        return {**body, "transport": "poll", "interval": self._settings.poll_interval}

    def _come_online(self) -> None:
        self._online, self._complaint = True, ""
        log.info("In touch with Mother at %s", self._client.transport.url)
        self._runner.online()
        self._send()

    def _delay_after(self, error: Exception) -> float:
        self._online = False
        placement.note_failure(self._settings.state, error)
        if str(error) != self._complaint:
            self._complaint = str(error)
            log.warning("%s", error)
        if isinstance(error, Refusal) and error.code == "key_pending":
            return 1 if self._is_eager() else 30
        return max(self._backoff.next(), error.retry_after if isinstance(error, Outage) else 0)

    def _leave(self) -> None:
        # Never released: no claim may follow. A sync in flight gets a moment to journal its own.
        self._syncing.acquire(timeout=1)
        with contextlib.suppress(MotherError):
            self._client.call("POST", "sync", {**self._sync_body(), "leaving": True}, timeout=(1, 1))
