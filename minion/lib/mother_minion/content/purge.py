"""Deletes what a former category or tenant served, from Mother's caches and from Salt's."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path
from typing import Callable, Iterable

from .. import disk
from ..errors import MotherError
from ..link import wake
from ..settings import Opts, Settings
from . import placement
from .run import Run
from .store import Store, hash_of

#: Folders in Salt's `cachedir` with files as they were served, fetched or rendered, or with pillar.
_SALT_FOLDERS = ("files", "extrn_files", "localfiles", "file_lists", "accumulator", "pillar_cache")
#: Files there with the last state runs' rendered states and results.
_SALT_FILES = ("*.cache.p", "highstate.p", "sls.p", "req_state.p")
#: Stays until the modules that a purge has deleted are synced again.
_SYNC_MARK = "stale/synced"


def due(settings: Settings) -> object:
    """None if there is nothing to do. It changes with each move."""
    marks = [disk.signature(settings.state / name) for name in (placement.PURGE_MARK, _SYNC_MARK)]
    return marks if any(marks) else None


def purge_all(settings: Settings, opts: Opts) -> None:
    """For a minion that leaves its tenant. `opts` needs only `cachedir` and `extension_modules`."""
    placement.forget_pillar(settings.state)
    disk.remove(settings.state / placement.CHECKS)
    _purge_files(settings, opts, [])


def purge_former(settings: Settings, opts: Opts, sync_modules: Callable[[], object] | None = None) -> None:
    """Keeps only what the minion may read today, and fetches a new last good pair. No state may run meanwhile."""
    mark, sync_mark = settings.state / placement.PURGE_MARK, settings.state / _SYNC_MARK
    run = Run(settings)
    readable: list[str] = []
    with contextlib.suppress(MotherError):  # What cannot be shown to be readable goes.
        readable = run.manifests()
        run.prepare_files()
        run.pillar(settings.pillarenv)

    if signature := disk.signature(mark):
        if _purge_files(settings, opts, readable):
            disk.write(sync_mark, b"")
        if disk.signature(mark) == signature:
            disk.remove(mark)
    if sync_modules and sync_mark.exists():
        # Grains from custom modules must not stay away until the next highstate.
        if not readable or run.notice:
            raise MotherError("custom modules cannot be synced again until Mother serves this minion")
        sync_modules()
        disk.remove(sync_mark)
        disk.write(settings.state / "stale/pillar", b"", durable=False)
        wake.nudge(settings.state, wake.REFRESH)


def purge_without_engine(settings: Settings, opts: Opts) -> None:
    """For `salt-call`. An engine does it itself, between state runs."""
    if (settings.state / placement.PURGE_MARK).exists() and not wake.nudge(settings.state, wake.REFRESH):
        purge_former(settings, opts)


def _purge_files(settings: Settings, opts: Opts, readable: Iterable[str]) -> bool:
    """True if it deleted a synced module."""
    store, cache, modules = Store(settings.state), Path(opts["cachedir"]), Path(opts["extension_modules"])
    served = store.hashes()
    kept = store.keep_only(readable)
    for name in _SALT_FOLDERS:
        shutil.rmtree(cache / name, ignore_errors=True)
    for path in (path for pattern in _SALT_FILES for path in cache.glob(pattern)):
        disk.remove(path)

    deleted = False
    for path in [path for path in modules.rglob("*") if path.is_file()]:
        sha256 = hash_of(path)
        compiled = path.parent.name == "__pycache__"
        # Outside Salt's cache, the folder may also hold modules that the user has put there.
        if compiled or (sha256 not in kept and (cache in modules.parents or sha256 in served)):
            disk.remove(path)
            deleted = deleted or not compiled
    return deleted
