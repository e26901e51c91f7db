"""Each claimed job on disk, from its claim until its return is stored.

    held/KEY.job      the claim, written before anything starts
    held/KEY.run      locked by the job's process, and holding its pid once it has started
    held/KEY.result   the return, until the service has it
    done/KEY          for a day afterwards

Starting a job and making up its return both take the lock, so only one of them happens, once.
A return that the disk will not take stays in the memory of the process that made it, which must then send it.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import logging
import os
import re
import time
from pathlib import Path
from typing import Any, Dict, Iterator

from .. import disk, values
from ..errors import MotherError
from . import wake

log = logging.getLogger(__name__)

Job = Dict[str, Any]
Result = Dict[str, Any]

_REMEMBER = 24 * 3600
#: The service calls a run lost after this many seconds without a heartbeat.
_LOST_AFTER = 90
#: Seconds between notes of a heartbeat, as ext4 waits for the disk when one file takes another's place.
_NOTE_EVERY = 5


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


def not_started(end: str, reason: str) -> Result:
    """The return of a job that never ran and never will. It ends as `cancelled` or `unreachable`."""
    return {**failure(f"The job was not started: {reason}."), "ended": {"as": end, "reason": reason[:1000]}}


def cancelled() -> Result:
    return not_started("cancelled", "it was cancelled while it waited on the minion")


def unstorable(retcode: int, reason: object) -> Result:
    return failure(f"The job ended with retcode {retcode}, but its return cannot be stored: {reason}")


@functools.lru_cache(maxsize=None)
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
        self._next_heartbeat = 0.0
        self._claims: dict[str, Job] = {}
        #: By key, each job whose return could not be written, and that return.
        self.unwritten: dict[str, tuple[Job, Result]] = {}
        disk.make_private(self._held)
        disk.make_private(self._done)

    def claim(self, job: Job) -> bool:
        """False for a job that was claimed before, or that cannot be journalled and is refused."""
        key = key_of(job)
        if key in self.unwritten or self._path(job, "job").exists() or (self._done / key).exists():
            return False
        claim = {"format": 1, "job": job, "boot": _boot_id(), "at": time.monotonic()}
        try:
            self._path(job, "run").touch(0o600)
            # No wait for the disk: the service hands a claim again only to this engine, which a power cut would end.
            disk.write_json(self._path(job, "job"), claim, durable=False)
        except OSError as error:
            self._keep_in_memory(job, self._refusal(error))
            return False
        return True

    def held(self) -> list[Job]:
        return self._jobs(".job")

    def finished(self) -> list[Job]:
        """The held jobs that have a return."""
        return self._jobs(".result")

    def age(self, job: Job) -> float:
        """Seconds since the claim. Only a claim of this boot may still start."""
        return time.monotonic() - float((disk.read_json(self._path(job, "job")) or {}).get("at", 0))

    @contextlib.contextmanager
    def starting(self, job: Job) -> Iterator[bool]:
        """For the job's own process, around its work. Gives False if the job must not run."""
        with disk.locked(self._path(job, "run")) as descriptor:
            fresh = self.is_open(job) and os.fstat(descriptor).st_size == 0
            try:
                if fresh:
                    os.write(descriptor, str(os.getpid()).encode())
            except OSError as error:
                fresh = False
                self._make_up_return(job, self._refusal(error), descriptor)
            yield fresh

    def finish(self, job: Job, result: Result) -> None:
        """Keeps the return and has it sent. It is flushed to the disk meanwhile, not first."""
        self.keep(job, result)
        self.flush(job)

    def keep(self, job: Job, result: Result) -> bool:
        """As `finish`, but the caller must `flush`. False if no engine is there to send it."""
        try:
            disk.write(self._path(job, "result"), values.dumps(result), durable=False)
        except OSError as error:
            log.warning("The return of job %s will be sent from memory: %s", job["jid"], error)
            return self._keep_in_memory(job, result)
        self.unwritten.pop(key_of(job), None)
        return wake.nudge(self._state, wake.RETURN)

    def flush(self, job: Job) -> None:
        with contextlib.suppress(FileNotFoundError):  # It may be stored already.
            for path in (self._path(job, "result"), self._path(job, "job"), self._held):
                disk.flush(path)

    def end_if_dead(self, job: Job, result: Result) -> bool:
        """Gives a job that has no process and no return this one. False if its process lives."""
        if not self.is_open(job):
            return True
        try:
            with disk.locked(self._path(job, "run"), wait=False) as descriptor:
                if self.is_open(job):
                    self._make_up_return(job, result, descriptor)
        except BlockingIOError:
            return False
        return True

    def forbid(self, job: Job, result: Result) -> None:
        """Gives this return to a job that has not started. One that has goes on."""
        if self.is_open(job) and self.pid(job) is None:
            with contextlib.suppress(BlockingIOError), disk.locked(self._path(job, "run"), wait=False) as descriptor:
                if self.is_open(job) and os.fstat(descriptor).st_size == 0:
                    self._make_up_return(job, result, descriptor)

    def pid(self, job: Job) -> int | None:
        """Of a job that has started, whether or not it still lives."""
        try:
            return int(self._path(job, "run").read_text())
        except (FileNotFoundError, ValueError):
            return None

    def has_result(self, job: Job) -> bool:
        return key_of(job) in self.unwritten or self._path(job, "result").exists()

    def result_size(self, job: Job) -> int | None:
        if kept := self.unwritten.get(key_of(job)):
            return len(values.dumps(kept[1]))
        found = disk.signature(self._path(job, "result"))
        return found[2] if found else None

    def result(self, job: Job) -> Result:
        kept = self.unwritten.get(key_of(job))
        found = kept[1] if kept else disk.read_json(self._path(job, "result"))
        return found if isinstance(found, dict) else failure("The job ran, but its return was damaged on disk.")

    def may_resume(self, job: Job) -> bool:
        """Whether a job that an earlier engine claimed certainly never started, and is still awaited."""
        # The pid is not flushed to the disk, so only within one boot does its absence prove anything.
        boot = (disk.read_json(self._path(job, "job")) or {}).get("boot")
        beat = disk.read_json(self._heartbeat)
        awaited = beat is not None and 0 <= time.monotonic() - beat < _LOST_AFTER
        return boot is not None and boot == _boot_id() and awaited and self.pid(job) is None and self.is_open(job)

    def note_heartbeat(self) -> None:
        if time.monotonic() < self._next_heartbeat:
            return
        self._next_heartbeat = time.monotonic() + _NOTE_EVERY
        with contextlib.suppress(OSError):  # Without it, waiting jobs fail at a restart instead of resuming.
            disk.write_json(self._heartbeat, time.monotonic(), durable=False)

    def close(self, job: Job) -> None:
        with contextlib.suppress(OSError):  # The service does not hand out a run whose return it has.
            (self._done / key_of(job)).touch(0o600)
        try:
            for suffix in ("job", "result", "run"):
                disk.remove(self._path(job, suffix))
        finally:
            self.unwritten.pop(key_of(job), None)

    def prune(self) -> None:
        for path in [*self._done.iterdir(), *self._held.iterdir()]:
            with contextlib.suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _REMEMBER and not disk.read_json(path.with_suffix(".job")):
                    path.unlink()

    def is_open(self, job: Job) -> bool:
        """Whether it is claimed and has no return yet."""
        # In this order: `close` removes the claim before the result.
        return not self.has_result(job) and self._path(job, "job").exists()

    def _jobs(self, suffix: str) -> list[Job]:
        """Those with such a file, oldest first. A claim never changes, so each is read once."""
        names = set(disk.names(self._held))
        known = {key: job for key, job in self._claims.copy().items() if f"{key}.job" in names}
        jobs = {}
        for key in (name[: -len(suffix)] for name in names if name.endswith(suffix)):
            if job := known.get(key) or (disk.read_json(self._held / f"{key}.job") or {}).get("job"):
                jobs[key] = known[key] = job
        self._claims = known
        jobs.update({key: job for key, (job, _) in self.unwritten.copy().items()})
        return [jobs[key] for key in sorted(jobs)]

    def _make_up_return(self, job: Job, result: Result, run_lock: int) -> None:
        self.finish(job, result)
        if key_of(job) in self.unwritten and os.fstat(run_lock).st_size == 0:
            # Other processes cannot see this return, and must not start the job. A hole takes no room.
            os.ftruncate(run_lock, 1)

    def _keep_in_memory(self, job: Job, result: Result) -> bool:
        self.unwritten[key_of(job)] = (job, result)
        return wake.nudge(self._state, wake.RETURN)

    def _refusal(self, error: OSError) -> Result:
        return not_started("unreachable", f"the minion refused it, as {disk.explained(error, self._state)}")

    def _path(self, job: Job, suffix: str) -> Path:
        return self._held / f"{key_of(job)}.{suffix}"
