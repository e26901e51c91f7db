"""Leaves out a highstate's `sync_all` when it would change nothing, as it takes over half of a short run."""

from __future__ import annotations

import contextlib
from typing import Any, Callable


def load_dynamic(sync: Callable[..., Any], highstate: Any, matches: Any) -> None:
    from mother_minion.content import current, synced
    from mother_minion.content.run import Run
    from mother_minion.errors import MotherError

    with contextlib.suppress(MotherError, OSError):  # The sync then meets the same trouble, and reports it.
        run = current.source(highstate.opts)
        if isinstance(run, Run) and synced.are_in_place(run, highstate.opts, matches):
            return
    sync(highstate, matches)
