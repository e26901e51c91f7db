"""Reloads nginx."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from .site import run

DRAIN_SECONDS = 30


def _workers() -> list[Path]:
    master = run("systemctl", "show", "--value", "--property=MainPID", "nginx").strip()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_child = f"\nPPid:\t{master}\n".encode() in (process / "status").read_bytes()
            if is_child and b"shutting down" not in (process / "cmdline").read_bytes():
                found.append(process)
    return found


def reload_and_drain() -> None:
    """The old workers finish their requests with the old configuration, so what it names must outlive them."""
    workers, deadline = _workers(), time.monotonic() + DRAIN_SECONDS
    run("/usr/local/sbin/nginx-site", "reload")
    while any(worker.exists() for worker in workers) and time.monotonic() < deadline:
        time.sleep(0.1)
