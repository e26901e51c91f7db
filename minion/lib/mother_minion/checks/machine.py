"""The checks of a systemd unit, a disk and a command."""

from __future__ import annotations

import contextlib
import os
import pwd
import signal
import subprocess
import threading
import time
from typing import Any

from .failed import Failed
from .spec import Check

_MAX_OUTPUT = 2000
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#: A service that crashes as it starts is active for a moment each time. So it must have lasted this many seconds,
#: and longer if systemd has had to restart it.
_SETTLED, _SETTLED_AFTER_CRASH = 2, 10
_UNIT_PROPERTIES = "LoadState,ActiveState,NRestarts,ActiveEnterTimestampMonotonic"


def check_unit(check: Check) -> None:
    unit = _show(check)
    if unit["ActiveState"] == "active" and _age(unit) < _SETTLED:
        time.sleep(min(_SETTLED - _age(unit), check["timeout"] / 2))
        unit = _show(check)
    if unit["LoadState"] == "not-found":
        raise Failed("found no such unit")
    if unit["ActiveState"] not in ("active", "reloading"):
        raise Failed(f"found the unit {unit['ActiveState']}", _journal(check))
    if unit.get("NRestarts", "0") != "0" and _age(unit) < _SETTLED_AFTER_CRASH:
        raise Failed("found the unit just restarted after a crash", _journal(check))


def _show(check: Check) -> dict[str, str]:
    try:
        status, output = _run(["systemctl", "show", "--property", _UNIT_PROPERTIES, "--", check["target"]], check)
    except FileNotFoundError:
        raise Failed("found no systemd") from None
    unit = dict(line.split("=", 1) for line in output.splitlines() if "=" in line)
    if status or "ActiveState" not in unit:
        raise Failed("could not ask systemd", output)
    return unit


def _age(unit: dict[str, str]) -> float:
    return time.monotonic() - int(unit["ActiveEnterTimestampMonotonic"]) / 1e6


def _journal(check: Check) -> str:
    try:
        return _run(
            ["journalctl", "--quiet", "--output=cat", "--lines=20", f"--unit={check['target']}"], {"timeout": 2}
        )[1]
    except (OSError, Failed):
        return ""


def check_disk(check: Check) -> None:
    found, least = os.statvfs(check["target"]), check["free"]
    # As `df` counts: the blocks that are kept for root are neither used nor free.
    free, usable = found.f_bavail * found.f_frsize, found.f_blocks - found.f_bfree + found.f_bavail
    percent = 100 * found.f_bavail / usable if usable else 0
    if free < least.get("bytes", 0) or percent < least.get("percent", 0):
        raise Failed(f"found {free / (1 << 30):.1f}G ({int(percent)}%) free, less than {least['text']}")
    if found.f_files and found.f_favail * 100 < found.f_files:
        raise Failed("found less than 1% of the inodes free")


def check_command(check: Check) -> None:
    try:
        user = pwd.getpwnam(check["user"]) if check["user"] else pwd.getpwuid(os.getuid())
    except KeyError:
        raise Failed("found no such user") from None
    # The command goes in the environment, which unlike a command line is not for every user to read.
    env = {"PATH": _PATH, "HOME": user.pw_dir, "USER": user.pw_name, "LANG": "C.UTF-8", "MOTHER_CHECK": check["target"]}
    other: dict[str, Any] = {}
    if user.pw_uid != os.getuid():
        other = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": os.getgrouplist(user.pw_name, user.pw_gid)}
    status, output = _run(["/bin/sh", "-c", 'eval "$MOTHER_CHECK"'], check, env=env, **other)
    if status:
        raise Failed(f"exited with {status}" if status > 0 else f"was killed by signal {-status}", output)


def _run(command: list[str], check: Check, **options: Any) -> tuple[int, str]:
    """Gives the exit status and the end of the output. Whatever the command has started ends with it."""
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen(command, cwd="/", start_new_session=True, **pipes, **options)
    tail = bytearray()

    def read() -> None:
        while process.stdout and (chunk := os.read(process.stdout.fileno(), 1 << 16)):
            tail[:] = (tail + chunk)[-_MAX_OUTPUT:]

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(check["timeout"])
    status = process.returncode
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    reader.join(0.5)
    output = tail.decode(errors="replace").strip()
    if status is None:
        raise Failed(f"took more than {check['timeout']} s", output)
    return status, output
