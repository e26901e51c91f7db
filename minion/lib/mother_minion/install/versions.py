"""Installed versions of the extension, side by side.

    versions/CHECKSUM   an unpacked archive; never changed
    current             a link to the one in use
    fallback            a link to the one before, while a new one is on trial

A trial ends in one step either way: `fallback` is deleted, or it is renamed to `current`.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from .. import VERSION, disk

TRIAL_SECONDS = 90
_KEPT = 3


class Versions:
    def __init__(self, code: Path) -> None:
        self._code = code
        self._current = code / "current"
        self._fallback = code / "fallback"

    @property
    def current(self) -> str | None:
        return _target(self._current)

    def switch(self, version: str, trial: bool = False) -> None:
        before = self.current
        if trial and before:
            self._point(self._fallback, before)
        else:
            disk.remove(self._fallback)
        self._point(self._current, version)
        # A job that began before the switch goes on reading its own version.
        by_age = sorted(disk.entries(self._code / "versions"), key=lambda path: -path.stat().st_mtime)
        for folder in by_age[_KEPT:]:
            if folder.name not in (version, before):
                shutil.rmtree(folder)

    def undecided(self) -> bool:
        return _target(self._fallback) is not None

    def on_trial(self) -> bool:
        """Whether it is this very code that must prove itself."""
        return self.current == VERSION and _target(self._fallback) not in (None, VERSION)

    def confirm(self) -> None:
        if self.on_trial():
            disk.remove(self._fallback)

    def fall_back(self) -> bool:
        try:
            self._fallback.replace(self._current)
        except FileNotFoundError:
            return False
        return True

    def _point(self, link: Path, version: str) -> None:
        draft = link.with_name(f".{link.name}")
        disk.remove(draft)
        draft.symlink_to(f"versions/{version}")
        draft.replace(link)
        disk.flush(self._code)


def _target(link: Path) -> str | None:
    try:
        return os.path.basename(os.readlink(link))
    except OSError:
        return None
