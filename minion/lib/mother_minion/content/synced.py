"""Whether the custom modules on this disk are already the ones that Salt's `sync_all` would put there."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable

from ..settings import Opts
from .run import Run
from .store import hash_of

_SUFFIXES = (".py", ".pyx", ".so", ".zip")
#: A minion never syncs these. Any folder that is not known counts, which at worst costs a sync.
_MASTER_ONLY = {"_runners", "_wheel", "_auth", "_fileserver", "_roster", "_queues"}
#: With one of these, a sync does more than copy the release's files.
_CHANGE_A_SYNC = ("extmod_whitelist", "extmod_blacklist", "grains_cache")


def are_in_place(run: Run, opts: Opts, saltenvs: Iterable[str]) -> bool:
    if list(opts["fileserver_backend"]) != ["mother"] or any(opts.get(name) for name in _CHANGE_A_SYNC):
        return False
    trees = [tree for tree in map(run.tree, saltenvs) if tree]
    # As in Salt, a later environment's file takes the place of an earlier one's.
    wanted = {path[1:]: entry["sha256"] for tree in trees for path, entry in tree.files.items() if _is_module(path)}
    folder = Path(opts["extension_modules"])
    held = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "__pycache__"]
    return wanted == {path.relative_to(folder).as_posix(): hash_of(path) for path in held}


def _is_module(path: str) -> bool:
    top, _, rest = path.partition("/")
    return top.startswith("_") and top not in _MASTER_ONLY and rest.endswith(_SUFFIXES)
