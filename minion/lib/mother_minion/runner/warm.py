"""The loaded Salt that jobs fork from, and when it must be loaded again."""

from __future__ import annotations

import contextlib
import gc
import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

from .. import disk, grains, values
from ..content import current, placement
from ..content.last_good import last_good
from ..content.run import Run
from ..errors import MotherError, Outage, Refusal
from ..hooks import handover
from ..hooks.handover import HeldPillar
from ..link import wake
from ..settings import Settings
from . import salt_internals
from .grain_reader import GrainsHang, hung_last_time, read_grains
from .in_fork import in_fork

log = logging.getLogger(__name__)


def mark_stale(settings: Settings, what: str) -> None:
    """`modules` (with grains) or `pillar` (with both). A file, so that the very next job cannot miss it."""
    with contextlib.suppress(OSError):  # A full disk must not cost a job the result that it already has.
        disk.write(settings.state / "stale" / what, b"", durable=False)
    wake.nudge(settings.state, wake.REFRESH)


def version_of(answer: dict[str, Any]) -> dict[str, Any]:
    """What tells one answer to a request for pillar from another."""
    return {"hash": answer["hash"], "mother": answer["mother"]}


class _Pillar(NamedTuple):
    #: As Salt compiled it, with any `ext_pillar` of the user's own.
    compiled: dict[str, Any]
    #: As the service gave it.
    answer: dict[str, Any] | None
    live: bool
    error: str | None
    pending: bool


class Warm:
    def __init__(self, settings: Settings, opts: Any) -> None:
        self._settings = settings
        self._opts = opts
        self._pid = os.getpid()
        self._watched = {
            "modules": settings.state / "stale/modules",
            "pillar": settings.state / "stale/pillar",
            "grains": Path(opts["conf_file"]).with_name("grains"),
            "assigned": settings.state / "mother-grain.json",
            "placement": settings.state / "placement.json",
            "saved": settings.state / "last-good.json",
        }
        #: Changes whenever a process that was forked before has something out of date.
        self.edition = 0
        self._pillar = _Pillar({}, None, live=False, error=None, pending=False)
        # This process has the environment of the daemon, which has heard those changes itself.
        handover.take_environ(opts)
        self._load(with_pillar=True)

    @property
    def live(self) -> bool:
        """False while the pillar in hand is not one that the service has just given."""
        return self._pillar.live

    @property
    def pending(self) -> bool:
        """Whether the minion's key was waiting to be accepted when it last asked for pillar."""
        return self._pillar.pending

    def refresh_if_stale(self) -> None:
        # A job that has waited for its turn also calls this, and must leave the changes for the runner.
        for change in handover.take_environ(self._opts) if os.getpid() == self._pid else []:
            self.edition += 1
            salt_internals.change_environ(self.minion, change)
        marks = self._read_marks()
        changed = {name for name in marks if marks[name] != self._marks[name]}
        if "placement" in changed:
            # The pillar in hand belongs to the former category, and may not stand in if the new one fails.
            self._pillar = self._pillar._replace(answer=None)
        if changed & {"pillar", "grains", "assigned", "placement"}:
            self.reload(with_pillar=True)
            return
        # A job, a schedule or `salt-call` has fetched newer pillar, so there is no need to ask for it.
        saved = (last_good(self._settings) or {}).get("pillar") if "saved" in changed else None
        self._marks["saved"] = marks["saved"]
        if saved and version_of(saved) != self.held["version"]:
            self._pillar = self._pillar._replace(answer=saved, error=None)
            self.reload(with_pillar=False)
        elif "modules" in changed:
            self.reload(with_pillar=False)

    def reload_if_modules_changed(self) -> None:
        """Every highstate asks for a refresh, and nearly none has synced anything."""
        if self._read_synced() != self._synced:
            self.reload(with_pillar=False)

    def reload(self, with_pillar: bool) -> None:
        self.edition += 1
        before = self._opts["pillar"]
        try:
            self._load(with_pillar)
        except Exception:
            # A broken grains file or module must leave the minion able to take the job that mends it.
            log.exception("Cannot load Salt again; jobs go on with the grains and modules from before")
            self._opts["pillar"] = before

    def _load(self, with_pillar: bool) -> None:
        self._marks, self._synced = self._read_marks(), self._read_synced()
        fetch, found = with_pillar or self._pillar.answer is None, self._read_grains()
        self._pillar = pillar = in_fork(lambda: self._compile(found, fetch))
        if fetch:
            # Fetching it writes these.
            self._marks.update({name: self._read_marks()[name] for name in ("saved", "assigned", "placement")})
        if pillar.answer:
            found["mother"] = pillar.answer["mother"]
        self._begin_run(pillar.answer)  # For a module that reads `salt://` as it loads.
        minion = salt_internals.Minion.load(self._opts, found, pillar.compiled)
        minion.preload()
        self.minion = minion
        self.held: HeldPillar = {
            "pillar": pillar.compiled,
            "version": pillar.answer and version_of(pillar.answer),
            "error": pillar.error,
            "grains": grains.digest(found),
            "placement": placement.noted(self._settings.state),
        }
        gc.collect()

    def _read_grains(self) -> dict[str, Any]:
        """After grains have hung, only a job tries them again, since every job waits while this process does."""
        if not hung_last_time(self._settings):
            try:
                return read_grains(self._settings, self._opts)
            except GrainsHang as hang:
                log.error("%s", hang)
        return dict(self._opts["grains"])

    def _compile(self, found: dict[str, Any], fetch: bool) -> _Pillar:
        pillar = self._fetch(found) if fetch else self._pillar
        if pillar.answer is None:
            return pillar._replace(compiled={"_errors": [pillar.error or "Mother has given this minion no pillar yet"]})
        self._begin_run(pillar.answer).known_grains = grains.digest(found)
        found = {**found, "mother": pillar.answer["mother"]}
        own = values.decode(pillar.answer["pillar"])
        return pillar._replace(
            compiled=salt_internals.with_own_sources(self._opts, found, own, self._opts.get("pillarenv"))
        )

    def _fetch(self, found: dict[str, Any]) -> _Pillar:
        run = self._begin_run(None)
        try:
            answer = run.pillar(self._opts.get("pillarenv"), found)
            return _Pillar({}, answer, live=run.notice is None, error=None, pending=False)
        except MotherError as error:
            log.info("No new pillar: %s", error)
            # The old one stays: a pillar that fails to render must not lift a blackout or drop a schedule.
            kept = self._pillar.answer or (last_good(self._settings) or {}).get("pillar")
            # An outage says nothing about an earlier error, but a key that was pending may be accepted by now.
            earlier_error = None if self._pillar.pending else self._pillar.error
            return _Pillar(
                {},
                None if isinstance(error, Refusal) and error.revoked else kept,
                live=False,
                error=earlier_error if isinstance(error, Outage) else str(error),
                pending=isinstance(error, Refusal) and error.code == "key_pending",
            )

    def _begin_run(self, answer: dict[str, Any] | None) -> Run:
        # No job starts while this process waits, so it does not sit out an outage.
        run = current.begin(Run(self._settings, patience=0))
        if answer is not None:
            run.assume_pillar(answer)
        return run

    def _read_marks(self) -> dict[str, Any]:
        return {name: disk.signature(path) for name, path in self._watched.items()}

    def _read_synced(self) -> list[Any]:
        return [(path, disk.signature(path)) for path in sorted(Path(self._opts["extension_modules"]).rglob("*.py"))]
