"""The scan runs apart from the report of packages, so that a slow disk does not hold that up."""

from __future__ import annotations

import os
import signal
import time
from pathlib import Path
from typing import Any

from .. import disk
from ..settings import Settings
from .files import Limits
from .folders import SKIP, folders_of
from .found import Json
from .scan import scan

_HOLDS = 86400


def path(settings: Settings) -> Path:
    return settings.state / "applications.json"


def in_fork(settings: Settings, named: dict[str, Any], has_pillar: bool) -> None:
    """Takes over the process, which must be a fork of its own."""
    os.nice(10)
    # A network mount that does not answer never returns to the scan's own check of the time.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(int(Limits.seconds) + 30)
    renew(settings, named, has_pillar)


def renew(settings: Settings, named: dict[str, Any], has_pillar: bool) -> None:
    last = disk.read_json(path(settings)) or {}
    # A broken pillar must not make the sites that it named vanish, and their alerts with them.
    known = named if has_pillar else last.get("named")
    folders = folders_of(settings.root, known or named)
    if not known:
        folders.problems.append("the minion has no pillar, which may name more folders to scan")
    before = last["applications"]["found"] if last.get("format") == 1 else []
    new = {"format": 1, "named": known, "applications": scan(folders, before=before)}
    # Each write has the packages listed again.
    if {**new, "at": last.get("at")} != last or not 0 <= time.time() - last.get("at", 0) < _HOLDS / 2:
        disk.write_json(path(settings), {**new, "at": time.time()}, durable=False)


def read(settings: Settings) -> Json:
    last = disk.read_json(path(settings))
    unfinished = f"the scan does not finish; look for a mount that hangs, and leave it out with {SKIP}"
    if not last or last.get("format") != 1:
        return {"found": [], "problems": [unfinished]}
    applications: Json = last["applications"]
    return applications if time.time() - last["at"] < _HOLDS else {**applications, "problems": [unfinished]}
