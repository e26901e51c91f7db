"""Runs checks in a small process that ends, so that they leave no memory in use and none can hang its caller."""

from __future__ import annotations

import json
import logging
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Dict, Mapping, Sequence

from ..errors import MotherError
from . import in_force
from .spec import Check

log = logging.getLogger(__name__)

#: For each name, its `kind`, `ok` and `reason`, and perhaps `output`.
Results = Dict[str, Dict[str, Any]]

_MAX_WAIT = 600
_START_SECONDS = 30


def run_once(checks: Mapping[str, Check]) -> Results:
    try:
        found = _in_own_process(checks) if checks else {}
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        log.error("The checks could not be run: %s", type(error).__name__)
        found = {name: {"ok": False, "reason": "could not be run"} for name in checks}
    return {name: {"kind": check["kind"], **found[name]} for name, check in checks.items()}


def _in_own_process(checks: Mapping[str, Check]) -> Any:
    command, library = [sys.executable, "-m", __package__ or ""], Path(__file__).parents[2]
    seconds = max(check["timeout"] for check in checks.values()) + _START_SECONDS
    given = json.dumps(checks).encode()
    return json.loads(subprocess.run(command, input=given, capture_output=True, cwd=library, timeout=seconds).stdout)


def run_now(state: Path, names: Sequence[str], wait: Any) -> dict[str, Any]:
    """Runs the checks in force, or those named, until all pass together or `wait` seconds are over."""
    if type(wait) not in (int, float) or not 0 <= wait <= _MAX_WAIT:
        raise MotherError(f"wait must be a number of seconds from 0 to {_MAX_WAIT}")
    checks = in_force.read(state).checks()
    for name in names:
        if name not in checks:
            raise MotherError(f"no check is named {name}; the last highstate left: {', '.join(checks) or 'none'}")
    chosen = {name: checks[name] for name in names} or checks
    deadline, pause = time.monotonic() + wait, 0.5
    while True:
        results = run_once(chosen)
        ok, left = all(result["ok"] for result in results.values()), deadline - time.monotonic()
        if ok or left <= 0:
            return {"ok": ok, "checks": results}
        time.sleep(min(pause, left))
        pause = min(pause * 2, 4)
