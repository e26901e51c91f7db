"""The loaded Salt that jobs fork from, and when it must be loaded again."""

from __future__ import annotations

import gc
import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

from .. import disk, grains, values
from ..content import current
from ..content.run import Run, last_good
from ..errors import MotherError
from ..link import wake
from ..settings import Settings
from . import salt_api
from .aside import aside

log = logging.getLogger(__name__)


def mark_stale(settings: Settings, what: str) -> None:
    """`modules` (with grains) or `pillar` (with both). A file, so that the very next job cannot miss it."""
    disk.write(settings.state / "stale" / what, b"", durable=False)
    wake.nudge(settings.state, wake.REFRESH)


class _Facts(NamedTuple):
    grains: dict[str, Any]
    grains_digest: str
    #: As Salt compiled it, with any `ext_pillar` of the user's own.
    pillar: dict[str, Any]
    #: As the service gave it.
    answer: dict[str, Any] | None
    live: bool


class Warm:
    def __init__(self, settings: Settings, opts: Any) -> None:
        self._settings = settings
        self._opts = opts
        self._pillar: dict[str, Any] | None = None
        #: False while the pillar in hand is not one that the service has just given.
        self.live = False
        self._load(with_pillar=True)

    def has(self, answer: dict[str, Any]) -> bool:
        return self._pillar is not None and all(self._pillar[part] == answer[part] for part in ("hash", "mother"))

    def refresh_if_stale(self) -> None:
        marks = self._read_marks()
        changed = {name for name in marks if marks[name] != self._marks[name]}
        if changed & {"pillar", "grains", "assigned"}:
            self.reload(with_pillar=True)
            return
        # A job, a schedule or `salt-call` has fetched newer pillar, so there is no need to ask for it.
        saved = (last_good(self._settings) or {}).get("pillar") if "saved" in changed else None
        self._marks["saved"] = marks["saved"]
        if saved and not self.has(saved):
            self._pillar = saved
            self.reload(with_pillar=False)
        elif "modules" in changed:
            self.reload(with_pillar=False)

    def reload_if_modules_changed(self) -> None:
        """Every highstate asks for a refresh, and nearly none has synced anything."""
        if self._read_synced() != self._synced:
            self.reload(with_pillar=False)

    def reload(self, with_pillar: bool) -> None:
        before = self._opts["pillar"]
        try:
            self._load(with_pillar)
        except Exception:
            # A broken grains file or module must leave the minion able to take the job that mends it.
            log.exception("Cannot load Salt again; jobs go on with the grains and modules from before")
            self._opts["pillar"] = before

    def _load(self, with_pillar: bool) -> None:
        self._marks, self._synced = self._read_marks(), self._read_synced()
        fetch, pid = with_pillar or self._pillar is None, os.getpid()
        facts = aside(lambda: self._gather(fetch, pid))
        self._pillar, self.live = facts.answer, facts.live
        if fetch:
            # Fetching it writes these two.
            self._marks.update({name: self._read_marks()[name] for name in ("saved", "assigned")})
        self._begin_run(self._pillar)  # For a module that reads `salt://` as it loads.
        minion = salt_api.Minion(self._opts, facts.grains, facts.pillar)
        minion.preload()
        self.minion, self.grains_digest = minion, facts.grains_digest
        gc.collect()

    def _gather(self, fetch: bool, pid: int) -> _Facts:
        run = self._begin_run(None if fetch else self._pillar)
        found, pillar = salt_api.grains_and_pillar(self._opts)
        if found.get("pid") == os.getpid():
            found["pid"] = pid  # Not that of a fork that is about to end.
        answer, live = self._take_pillar(run) if fetch else (self._pillar, self.live)
        if answer and ("_errors" in pillar or found.get("mother") != answer["mother"]):
            pillar, found["mother"] = values.decode(answer["pillar"]), answer["mother"]
        return _Facts(found, grains.digest(found), pillar, answer, live)

    def _begin_run(self, answer: dict[str, Any] | None) -> Run:
        run = current.begin(Run(self._settings))
        if answer is not None:
            run.assume_pillar(answer)
        return run

    def _take_pillar(self, run: Run) -> tuple[dict[str, Any] | None, bool]:
        try:
            return run.pillar(self._opts.get("pillarenv")), run.notice is None
        except MotherError as error:
            # The old one stays: a pillar that fails to render must not lift a blackout or drop a schedule.
            log.info("Keeping the pillar last fetched: %s", error)
            return self._pillar or (last_good(self._settings) or {}).get("pillar"), False

    def _read_marks(self) -> dict[str, Any]:
        state = self._settings.state
        watched = {
            "modules": state / "stale/modules",
            "pillar": state / "stale/pillar",
            "grains": Path(self._opts["conf_file"]).with_name("grains"),
            "assigned": state / "mother-grain.json",
            "saved": state / "last-good.json",
        }
        return {name: disk.signature(path) for name, path in watched.items()}

    def _read_synced(self) -> list[Any]:
        return [(path, disk.signature(path)) for path in sorted(Path(self._opts["extension_modules"]).rglob("*.py"))]
