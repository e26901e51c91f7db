"""A named pipe on which any process of the minion can nudge the engine."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Iterator

from .. import disk

SEND = b"r"
#: As `SEND`, when only a job's return is new.
RETURN = b"j"
SYNC = b"s"
REFRESH = b"f"
RESTART = b"x"


def nudge(state: Path, reason: bytes) -> bool:
    """False if no engine listens. Nothing is lost: an engine looks at the disk when it starts."""
    try:
        descriptor = os.open(state / "wake", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with contextlib.suppress(OSError):
        os.write(descriptor, reason)
    os.close(descriptor)
    return True


def listen(state: Path) -> Iterator[bytes]:
    disk.make_private(state)
    with contextlib.suppress(FileExistsError):
        os.mkfifo(state / "wake", 0o600)
    # Open for writing too, or each writer that closes would be an end of file.
    descriptor = os.open(state / "wake", os.O_RDWR)
    return (bytes([reason]) for chunk in iter(lambda: os.read(descriptor, 4096), b"") for reason in set(chunk))
