"""Runs the checks all day, on a thread of the engine, and tells the service only when a status changes."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import time
from typing import Any

from .. import disk
from ..backoff import Backoff
from ..client import Client
from ..errors import MotherError
from ..settings import Settings
from . import in_force
from .health import Health
from .running import run_once
from .spec import Check

log = logging.getLogger(__name__)

_TICK = 2
#: A failure is told again this often, in case the service was restored from a backup that lacks it.
_REPEAT = 3600


class Monitor:
    def __init__(self, settings: Settings, client: Client) -> None:
        self._state = settings.state
        self._client = client
        self._path = settings.state / "health.json"
        self._checks: dict[str, Check] = {}
        self._signature: object = "unread"
        self._due: dict[str, float] = {}
        self._saved = disk.read_json(self._path)
        self._health: dict[str, Health] = {}
        with contextlib.suppress(AttributeError, TypeError):
            self._health = {name: Health(**fields) for name, fields in self._saved.items()}
        #: What the service holds. It is unknown after a start or a failed request, unless there never was a check.
        self._told: list[dict[str, Any]] | None = None if self._path.exists() else []
        self._repeat_at = self._retry_at = 0.0
        self._backoff = Backoff(1, 60)

    def run(self) -> None:
        while True:
            try:
                self.step()
            except Exception:
                # Jobs must go on, as one of them may be the remedy.
                log.exception("The checks are not being run")
                time.sleep(60)
            time.sleep(_TICK)

    def step(self) -> None:
        self._follow_declared()
        due = {name: check for name, check in self._checks.items() if self._due.get(name, 0) <= time.monotonic()}
        results = run_once(due)
        now = time.monotonic()
        for name, result in results.items():
            self._due[name] = now + self._health[name].take(due[name], result, now, time.time())
        self._save()
        self._report()

    def _follow_declared(self) -> None:
        signature = disk.signature(in_force.path(self._state))
        if signature == self._signature:
            return
        try:
            checks = in_force.read(self._state).checks()
        except MotherError as error:
            log.error("%s", error)
            self._health = {
                name: Health(old.kind, "failing", "could not be read") for name, old in self._health.items()
            }
            self._checks, self._signature = {}, signature
            return
        self._health = {name: self._health.get(name) or Health(check["kind"]) for name, check in checks.items()}
        for name, health in self._health.items():
            if self._checks.get(name, checks[name]) != checks[name]:
                # What the former check did says nothing of this one, but a failure stands until it has passed.
                kept = ("failing", health.reason) if health.status == "failing" else ()
                self._health[name] = Health(checks[name]["kind"], *kept)
        # Checks that are due together share a process, so all begin again together.
        self._checks, self._signature, self._due = checks, signature, {}

    def _save(self) -> None:
        lasting = {name: {**dataclasses.asdict(health), "doubt_since": None} for name, health in self._health.items()}
        if lasting != (self._saved or {}):
            # A full disk is just what a check may have to report.
            with contextlib.suppress(OSError):
                disk.write_json(self._path, lasting)
                self._saved = lasting

    def _report(self) -> None:
        now = time.monotonic()
        statuses = [
            {"name": name, "kind": health.kind, "status": health.status, "reason": health.reason}
            for name, health in self._health.items()
        ]
        repeats = now >= self._repeat_at and any(each["status"] == "failing" for each in statuses)
        if (statuses == self._told and not repeats) or now < self._retry_at:
            return
        try:
            self._client.call("PUT", "checks", {"checks": statuses})
        except (MotherError, OSError) as error:
            log.info("The checks' statuses will be sent again: %s", error)
            self._told, self._retry_at = None, time.monotonic() + self._backoff.next()
            return
        self._told, self._repeat_at = statuses, now + _REPEAT
        self._backoff.reset()
