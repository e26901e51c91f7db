"""Which category and environments the files and pillar on this disk belong to, as the service's opaque `placement`.

The process that learns of a move, or of a revocation, deletes the pillar at once. Files may be in use by a state run,
so it leaves a mark for `purge`.
"""

from __future__ import annotations

import contextlib
import logging
import shutil
from pathlib import Path
from typing import Iterator

from .. import disk
from ..errors import Refusal
from ..link import wake

log = logging.getLogger(__name__)

LAST_GOOD = "last-good.json"
CHECKS = "checks.json"
PURGE_MARK = "stale/content"
_FILE = "placement.json"
_LOCK = "placement.lock"
#: In place of a placement, while the service refuses this minion's key.
_REVOKED = "revoked"


def noted(state: Path) -> str | None:
    found: str | None = disk.read_json(state / _FILE)
    return found


def note(state: Path, placement: str | None) -> None:
    """Takes what an answer of the service said."""
    if placement is None or placement == disk.read_json(state / _FILE):
        return
    try:
        with disk.locked(state / _LOCK):
            before = disk.read_json(state / _FILE)
            if before == placement:
                return
            if before not in (None, _REVOKED) or (state / LAST_GOOD).exists():
                _leave(state)
            disk.write_json(state / _FILE, placement)
    except OSError as error:
        # The next answer will differ from the file too, and so tries again.
        log.warning("Cannot note this minion's category: %s", error)
    wake.nudge(state, wake.REFRESH)


def note_failure(state: Path, error: Exception) -> None:
    """Without this, cutting the network would bring a revoked minion's release and pillar back."""
    if isinstance(error, Refusal) and error.revoked:
        note(state, _REVOKED)
        if error.code != "tenant_suspended":
            # Checks outlast a move and a suspension, as the sites that they watch do, but not the key.
            with contextlib.suppress(OSError):
                disk.remove(state / CHECKS)


@contextlib.contextmanager
def still(state: Path, placement: str | None) -> Iterator[bool]:
    """Whether what was fetched under this placement may be kept. No move is noted until the block ends."""
    with disk.locked(state / _LOCK):
        yield disk.read_json(state / _FILE) in (None, placement)


def forget_pillar(state: Path) -> None:
    disk.remove(state / LAST_GOOD)
    shutil.rmtree(state / "pillar", ignore_errors=True)


def _leave(state: Path) -> None:
    log.info("This minion was moved or revoked; deleting the pillar and files that it had")
    try:
        disk.write(state / PURGE_MARK, b"")
    finally:
        forget_pillar(state)
    disk.write(state / "stale/pillar", b"", durable=False)
