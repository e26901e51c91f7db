"""Runs the checks on its input side by side, and prints their results. It ends on time even if one of them hangs."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from typing import Any

from .failed import Failed
from .machine import check_command, check_disk, check_unit
from .spec import Check
from .web import check_certificate, check_http

_PROBES = {
    "http": check_http,
    "unit": check_unit,
    "certificate": check_certificate,
    "disk": check_disk,
    "command": check_command,
}
#: These end their own processes at the timeout, and need a moment more to do so.
_GRACE = {"command": 2, "unit": 4}


def _result(check: Check) -> dict[str, Any]:
    try:
        _PROBES[check["kind"]](check)
    except Failed as failed:
        return {"ok": False, "reason": failed.reason, **({"output": failed.output} if failed.output else {})}
    except Exception as error:
        # An exception's own message may quote a URL or a path.
        number = getattr(error, "errno", None)
        return {"ok": False, "reason": f"failed: {os.strerror(number) if number else type(error).__name__}"}
    return {"ok": True, "reason": "passed"}


def main() -> None:
    checks: dict[str, Check] = json.load(sys.stdin)
    results: dict[str, dict[str, Any]] = {}
    began = time.monotonic()

    def probe(name: str) -> None:
        result = _result(checks[name])
        if time.monotonic() <= deadline(name):
            results[name] = result

    def deadline(name: str) -> float:
        return float(began + checks[name]["timeout"] + _GRACE.get(checks[name]["kind"], 0))

    threads = {name: threading.Thread(target=probe, args=(name,), daemon=True) for name in checks}
    for thread in threads.values():
        thread.start()
    for name, thread in threads.items():
        thread.join(max(0, deadline(name) - time.monotonic()))
    late = {name: {"ok": False, "reason": f"took more than {check['timeout']} s"} for name, check in checks.items()}
    print(json.dumps({**late, **results}), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
