"""Upkeep that a master would prompt. Each chore runs in a fork of its own whenever its cause changes."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from dataclasses import dataclass
from typing import Any, Callable

import psutil
from salt.exceptions import CommandExecutionError

from .. import disk, grains
from ..applications import folders, last_scan
from ..content import current, purge
from ..content.last_good import last_good
from ..content.run import Run
from ..content.store import Store
from ..errors import MotherError, Outage, Refusal
from ..hooks import handover
from ..link.journal import failure
from ..settings import Settings
from . import daemon_pillar, history, packages, salt_internals
from .call import Call
from .grain_reader import GrainsHang, hung_last_time, read_grains
from .state_lock import last_turn, state_lock
from .warm import Warm, mark_stale

log = logging.getLogger(__name__)

_RETRY = 300


@dataclass
class _Chore:
    cause: Callable[[], Any]
    work: Callable[[], None]
    #: The cause for which it was last done. While the cause is None there is nothing to do.
    done_for: Any = None
    retry_at: float = 0


class Chores:
    def __init__(self, settings: Settings, warm: Warm) -> None:
        self.running: dict[int, tuple[_Chore, Any]] = {}
        self._settings = settings
        self._warm = warm
        self._began = time.monotonic()
        self._scan = _Chore(self._scan_cause, self._scan_applications)
        self._has_scanned = False
        self._all = [
            _Chore(self._pillar_missed, self._ask_for_pillar),
            _Chore(self._pillar_for_daemon, self._give_pillar),
            _Chore(self._unreported_grains, self._report_grains),
            _Chore(self._grains_problem, self._tell_grains_problem),
            _Chore(lambda: purge.due(settings), self._purge),
            _Chore(self._mine_cause, self._update_mine),
            self._scan,
            _Chore(self._packages_cause, self._report_packages),
            _Chore(lambda: self._periods(3600), self._clean),
        ]

    def start_due(self, fork: Callable[[Callable[[], None]], int]) -> None:
        for chore in self._all:
            if any(chore is other for other, _ in self.running.values()) or time.monotonic() < chore.retry_at:
                continue
            try:
                cause = chore.cause()
            except Exception:
                # Pillar decides some causes, and no pillar may stop the minion from taking the job that mends it.
                log.exception("Cannot tell whether a chore is due")
                chore.retry_at = time.monotonic() + _RETRY
                continue
            if cause is not None and cause != chore.done_for:
                self.running[fork(lambda: self._do(chore))] = (chore, cause)  # noqa: B023

    def ended(self, pid: int, succeeded: bool) -> None:
        chore, cause = self.running.pop(pid)
        self._has_scanned |= chore is self._scan
        if succeeded:
            chore.done_for = cause
        else:
            chore.retry_at = time.monotonic() + _RETRY

    def retry_now(self) -> None:
        for chore in self._all:
            chore.retry_at = 0

    def _do(self, chore: _Chore) -> None:
        current.begin(Run(self._settings))
        try:
            chore.work()
        except MotherError as error:
            log.info("A chore will be tried again: %s", error)
            os._exit(1)

    def _periods(self, seconds: float) -> int:
        return int((time.monotonic() - self._began) / seconds)

    def _pillar_missed(self) -> Any:
        """The runner loads without waiting for the service, so a single failed request can leave it behind."""
        return None if self._warm.live or self._warm.held["error"] else self._periods(60)

    def _ask_for_pillar(self) -> None:
        run = Run(self._settings)
        with contextlib.suppress(Refusal):  # The runner must hear that answer too.
            run.pillar(self._warm.minion.opts.get("pillarenv"))
        if run.notice:
            raise Outage(run.notice)
        mark_stale(self._settings, "pillar")

    def _pillar_for_daemon(self) -> Any:
        # Under a master, too, a minion starts nothing by itself until its key is accepted.
        if self._warm.pending or handover.daemon_has(self._warm.minion.opts, self._warm.held):
            return None
        return time.monotonic()

    def _give_pillar(self) -> None:
        daemon_pillar.give(self._warm.minion.opts, self._warm.held)
        daemon_pillar.drop_saved_copies(self._settings, self._warm.minion.opts)

    def _unreported_grains(self) -> Any:
        reported, loaded = grains.last_reported(self._settings), self._warm.held["grains"]
        return None if reported == loaded else (reported, loaded)

    def _report_grains(self) -> None:
        # Read afresh: another process may have reported newer grains than the warm ones.
        grains.report(self._settings, read_grains(self._settings, self._warm.minion.opts))

    def _grains_problem(self) -> str | None:
        return str(GrainsHang(self._settings)) if hung_last_time(self._settings) else grains.too_large(self._settings)

    def _tell_grains_problem(self) -> None:
        if problem := self._grains_problem():
            self._record_failure("__grains", "saltutil.refresh_grains", f"ERROR: {problem}")

    def _purge(self) -> None:
        minion = self._warm.minion
        with state_lock(self._settings, minion.opts):
            purge.purge_former(self._settings, minion.opts, lambda: minion.execute("saltutil.sync_all", [], {}, {}))

    def _mine_cause(self) -> Any:
        opts = self._warm.minion.opts
        defined = [source.get("mine_functions") for source in (opts, opts["grains"], opts["pillar"])]
        if not any(defined) or not opts.get("mine_enabled", True) or self._warm.held["version"] is None:
            return None
        period = self._periods(60 * max(1, opts.get("mine_interval", 60)))
        placement = disk.signature(self._settings.state / "placement.json")
        return repr(defined), self._warm.held["grains"], period, placement

    def _update_mine(self) -> None:
        try:
            self._warm.minion.function("mine.update")()
        except CommandExecutionError as error:
            if isinstance(error.__context__, Outage):
                raise error.__context__ from None
            self._record_failure("__mine_interval", "mine.update", f"ERROR: {error}")

    def _record_failure(self, name: str, fun: str, message: str) -> None:
        """Nobody reads a minion's log, so what a chore cannot do is a failed job."""
        about = {"jid": salt_internals.new_jid(self._warm.minion.opts), "origin": "schedule", "schedule": name}
        history.record(self._settings, Call(fun, [], {}), about, failure(message))

    def _scan_cause(self) -> Any:
        return self._periods(3600), last_turn(self._settings), self._named_folders()

    def _named_folders(self) -> tuple[dict[str, Any], bool]:
        has_pillar = self._warm.held["version"] is not None and not self._warm.held["error"]
        return folders.settings_of(self._warm.minion.opts), has_pillar

    def _scan_applications(self) -> None:
        last_scan.in_fork(self._settings, *self._named_folders())

    def _packages_cause(self) -> Any:
        """The first report waits for the first scan, so that a start costs one request."""
        return (packages.signature(), disk.signature(last_scan.path(self._settings))) if self._has_scanned else None

    def _report_packages(self) -> None:
        packages.report(self._settings, self._warm.minion.opts["grains"].get("os_family"), psutil.boot_time())

    def _clean(self) -> None:
        if self._warm.minion.anything_is_running():
            raise MotherError("the cache is not cleaned while a job may be reading it")
        environments = (last_good(self._settings) or {}).get("files", {}).get("environments", {})
        Store(self._settings.state).clean(environment["hash"] for environment in environments.values())
