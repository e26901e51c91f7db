"""Hands pillar to the daemon, and changes of the environment to the runner.

Both may hold secrets, so neither goes on the bus. They are private files beside Salt's sockets, which are in memory on
most systems, and whoever takes one deletes it.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from pathlib import Path
from typing import Any, Mapping, TypedDict

import salt.payload
import salt.utils.atomicfile

from .. import disk

#: The name under which the daemon schedules `startup_states`, and by which the runner knows them.
STARTUP = "__startup_states"


class HeldPillar(TypedDict):
    """The pillar that a long-lived process holds between fetches."""

    #: As Salt compiled it, with any `ext_pillar` of the user's own.
    pillar: dict[str, Any]
    #: The `hash` and `mother` of the service's answer. None while the minion has no pillar.
    version: dict[str, Any] | None
    #: Why the last fetch failed, if the service answered it.
    error: str | None
    #: The digest of the grains, so that the daemon reads its own again when they change.
    grains: str
    #: The minion's placement when it was fetched.
    placement: str | None


def give_pillar(opts: Mapping[str, Any], held: HeldPillar) -> None:
    _write(_path(opts, "pillar"), salt.payload.dumps(held))


def take_pillar(opts: Mapping[str, Any]) -> HeldPillar | None:
    data = _take(_path(opts, "pillar"))
    if data is None:
        return None
    with contextlib.suppress(OSError):  # The runner would only give it again.
        _write(_path(opts, "taken"), _digest(data))
    held: HeldPillar = salt.payload.loads(data)
    return held


def is_pillar_waiting(opts: Mapping[str, Any]) -> bool:
    return _path(opts, "pillar").exists()


def daemon_has(opts: Mapping[str, Any], held: HeldPillar) -> bool:
    try:
        return _path(opts, "taken").read_bytes() == _digest(salt.payload.dumps(held))
    except FileNotFoundError:
        return False


def forget(opts: Mapping[str, Any]) -> None:
    """For a daemon that starts: what an earlier one left is not for it."""
    for path in Path(opts["sock_dir"]).glob("mother-*"):
        _take(path)


def give_environ(opts: Mapping[str, Any], change: Mapping[str, Any]) -> None:
    _write(_path(opts, f"environ-{time.time_ns():020}"), salt.payload.dumps(change))


def take_environ(opts: Mapping[str, Any]) -> list[dict[str, Any]]:
    folder = Path(opts["sock_dir"])
    taken = (_take(folder / name) for name in sorted(disk.names(folder)) if name.startswith("mother-environ-"))
    return [salt.payload.loads(data) for data in taken if data]


def _path(opts: Mapping[str, Any], name: str) -> Path:
    return Path(opts["sock_dir"], f"mother-{name}")


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _write(path: Path, data: bytes) -> None:
    with salt.utils.atomicfile.atomic_open(str(path), "wb") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(data)


def _take(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            path.unlink()
            return file.read()
    except FileNotFoundError:
        return None
