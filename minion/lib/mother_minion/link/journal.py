"""Each claimed job on disk, from its claim until its return is stored.

    held/KEY.job      the claim, written before anything starts
    held/KEY.run      locked by the job's process, and holding its pid once it has started
    held/KEY.result   the return, until the service has it
    done/KEY          for a day afterwards

Starting a job and making up its return both take the lock, so only one of them happens, once.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import time
from pathlib import Path
from typing import Any, Dict, Iterator

from .. import disk, values
from ..errors import MotherError
from . import wake

Job = Dict[str, Any]
Result = Dict[str, Any]

_REMEMBER = 24 * 3600
#: The service calls a run lost after this many seconds without a heartbeat.
_LOST_AFTER = 90


def reference(job: Job) -> dict[str, str]:
    """How the protocol names a run. Only a gateway's have a `minion`."""
    return {name: job[name] for name in ("jid", "minion") if job.get(name) is not None}


def key_of(job: Job) -> str:
    jid = str(job["jid"])
    if not re.fullmatch(r"[0-9]{20}", jid):
        raise MotherError(f"{jid!r} is not a jid")
    return f"{jid}-{hashlib.sha256(job['minion'].encode()).hexdigest()[:32]}" if job.get("minion") else jid


def failure(message: str) -> Result:
    return {"retcode": 1, "success": False, "return": message, "out": "nested"}


def unstorable(retcode: int, reason: object) -> Result:
    return failure(f"The job ended with retcode {retcode}, but its return cannot be stored: {reason}")


def _boot_id() -> str | None:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()
    except OSError:
        return None


class Journal:
    def __init__(self, state: Path) -> None:
        self._state = state
        self._held = state / "journal/held"
        self._done = state / "journal/done"
        self._heartbeat = state / "journal/heartbeat"
        disk.make_private(self._held)
        disk.make_private(self._done)

    def claim(self, job: Job) -> bool:
        """False for a job that was claimed before."""
        # No wait for the disk: the service hands a claim again only to this engine, which a power cut would end too.
        if self._path(job, "job").exists() or (self._done / key_of(job)).exists():
            return False
        disk.write_json(self._path(job, "job"), {"format": 1, "job": job, "boot": _boot_id()}, durable=False)
        return True

    def held(self) -> list[Job]:
        claims = (disk.read_json(path) for path in disk.entries(self._held) if path.suffix == ".job")
        return [claim["job"] for claim in claims if claim]

    @contextlib.contextmanager
    def starting(self, job: Job) -> Iterator[bool]:
        """For the job's own process, around its work. Gives False if the job must not run."""
        with disk.locked(self._path(job, "run")) as descriptor:
            fresh = self._is_open(job) and os.fstat(descriptor).st_size == 0
            if fresh:
                os.write(descriptor, str(os.getpid()).encode())
            yield fresh

    def finish(self, job: Job, result: Result) -> None:
        """Keeps the return and has it sent. It is flushed to the disk meanwhile, not first."""
        disk.write(self._path(job, "result"), values.dumps(result), durable=False)
        wake.nudge(self._state, wake.SEND)
        with contextlib.suppress(FileNotFoundError):  # It may be stored already.
            for path in (self._path(job, "job"), self._path(job, "result"), self._held):
                disk.flush(path)

    def settle(self, job: Job, result: Result) -> bool:
        """Gives a job that has no process and no return this one. False if its process lives."""
        if not self._is_open(job):
            return True
        try:
            with disk.locked(self._path(job, "run"), wait=False):
                if self._is_open(job):
                    self.finish(job, result)
        except BlockingIOError:
            return False
        return True

    def pid(self, job: Job) -> int | None:
        """Of a job that has started, whether or not it still lives."""
        try:
            return int(self._path(job, "run").read_text())
        except (FileNotFoundError, ValueError):
            return None

    def has_result(self, job: Job) -> bool:
        return self._path(job, "result").exists()

    def result_size(self, job: Job) -> int | None:
        found = disk.signature(self._path(job, "result"))
        return found[2] if found else None

    def result(self, job: Job) -> Result:
        found = disk.read_json(self._path(job, "result"))
        return found if isinstance(found, dict) else failure("The job ran, but its return was damaged on disk.")

    def may_resume(self, job: Job) -> bool:
        """Whether a job that an earlier engine claimed certainly never started, and is still awaited."""
        # The pid is not flushed to the disk, so only within one boot does its absence prove anything.
        boot = (disk.read_json(self._path(job, "job")) or {}).get("boot")
        beat = disk.read_json(self._heartbeat)
        awaited = beat is not None and 0 <= time.monotonic() - beat < _LOST_AFTER
        return boot is not None and boot == _boot_id() and awaited and self.pid(job) is None and self._is_open(job)

    def note_heartbeat(self) -> None:
        disk.write_json(self._heartbeat, time.monotonic(), durable=False)

    def close(self, job: Job) -> None:
        (self._done / key_of(job)).touch(0o600)
        for suffix in ("job", "result", "run"):
            disk.remove(self._path(job, suffix))

    def prune(self) -> None:
        for path in [*self._done.iterdir(), *self._held.iterdir()]:
            with contextlib.suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _REMEMBER and not disk.read_json(path.with_suffix(".job")):
                    path.unlink()

    def _is_open(self, job: Job) -> bool:
        # In this order: `close` removes the claim before the result.
        return not self.has_result(job) and self._path(job, "job").exists()

    def _path(self, job: Job, suffix: str) -> Path:
        return self._held / f"{key_of(job)}.{suffix}"
