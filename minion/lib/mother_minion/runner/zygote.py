"""The process that jobs fork from. It has one thread, so a fork is safe, and it holds no connection to the broker."""

from __future__ import annotations

import logging
import os
import select
import signal
import time
from collections import deque
from multiprocessing.connection import Connection
from typing import Any, Callable

from ..link.job_journal import JobJournal
from ..link.journal import Job, failure
from ..settings import Settings
from . import salt_internals
from .chores import Chores
from .job import is_ordered, perform, rehearse
from .spare import Spare, has_idle_core
from .warm import Warm

log = logging.getLogger(__name__)

#: More wait their turn, so that a burst cannot exhaust the machine's memory.
MAX_RUNNING = 32
_TICK = 30
#: Seconds of quiet before work that can wait, so that it is not in the way of the next job.
_QUIET = 1


class Zygote:
    def __init__(self, settings: Settings, opts: Any, engine: Connection) -> None:
        self._settings = settings
        self._engine = engine
        self._journal = JobJournal(settings)
        wanted = opts.get("process_count_max")
        self._most = min(wanted, MAX_RUNNING) if type(wanted) is int and wanted > 0 else MAX_RUNNING
        self._warm = Warm(settings, opts)
        self._chores = Chores(settings, self._warm)
        self._waiting: deque[tuple[Job, bool]] = deque()
        self._running: dict[int, tuple[Job, bool]] = {}
        self._ended: list[tuple[Job, int]] = []
        self._spare: Spare | None = None
        self._reload_when_idle = False
        self._signals = os.pipe()

    def serve(self) -> None:
        """Until the engine is gone. Jobs that have started go on without it."""
        os.set_blocking(self._signals[1], False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._signals[1], warn_on_full_buffer=False)
        self._engine.send("ready")
        idle_at = time.monotonic()
        while True:
            sources = [self._engine.fileno(), self._signals[0]]
            ready = select.select(sources, [], [], max(0, idle_at - time.monotonic()))[0]
            if self._signals[0] in ready:
                os.read(self._signals[0], 4096)
            try:
                while select.select([self._engine], [], [], 0)[0]:
                    self._take(*self._engine.recv())
            except (EOFError, ConnectionError):
                return
            self._reap()
            self._start_jobs()
            # On a busy machine the next job may come first, and the rehearsal would only have been in the way.
            if not self._running and has_idle_core():
                self._keep_spare()
            if ready:
                idle_at = min(idle_at, time.monotonic() + _QUIET)
            if time.monotonic() >= idle_at:
                self._idle()
                idle_at = time.monotonic() + _TICK

    def _take(self, kind: str, job: Job) -> None:
        if kind == "job":
            self._waiting.append((job, is_ordered(job)))
        elif kind == "modules":
            self._reload_when_idle = True
        elif kind == "online":
            self._chores.retry_now()
            if not self._warm.live:
                self._warm.reload(with_pillar=True)

    def _start_jobs(self) -> None:
        for _ in range(len(self._waiting)):
            job, ordered = self._waiting.popleft()
            # `saltutil` is how a full minion is looked at and relieved.
            full = len(self._running) >= self._most and (ordered or not str(job["fun"]).startswith("saltutil."))
            if full or (ordered and any(other for _, other in self._running.values())):
                self._waiting.append((job, ordered))
                continue
            self._warm.refresh_if_stale()
            self._running[self._start(job)] = (job, ordered)

    def _start(self, job: Job) -> int:
        spare, self._spare = self._spare, None
        if spare and spare.edition == self._warm.edition and spare.give(job):
            return spare.pid
        if spare:
            spare.end()
        return self._fork(lambda: self._perform(job))

    def _perform(self, job: Job) -> None:
        perform(self._settings, self._journal, self._warm, job)

    def _keep_spare(self) -> None:
        if self._spare and self._spare.edition != self._warm.edition:
            self._spare.end()
            self._spare = None
        if self._spare is None:
            self._spare = Spare(self._warm.edition)
            try:
                self._spare.start(self._fork, lambda: rehearse(self._settings, self._warm), self._perform)
            except OSError:  # There is no room for it, and a job may yet find some.
                self._spare.forget()
                self._spare = None

    def _idle(self) -> None:
        self._warm.refresh_if_stale()
        if self._reload_when_idle and not self._running:
            self._reload_when_idle = False
            self._warm.reload_if_modules_changed()
        self._chores.start_due(self._fork)
        self._keep_spare()

    def _reap(self) -> None:
        for pid in [*self._running, *self._chores.running]:
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended and pid in self._running:
                self._ended.append((self._running.pop(pid)[0], status))
            elif ended:
                self._chores.ended(pid, succeeded=status == 0)
        self._ended = [(job, status) for job, status in self._ended if not self._end_if_dead(job, status)]
        while self._journal.unwritten:
            self._engine.send(self._journal.unwritten.popitem()[1])

    def _end_if_dead(self, job: Job, status: int) -> bool:
        if os.WIFSIGNALED(status):
            message = f"The job was killed by signal {os.WTERMSIG(status)}."
        else:
            message = f"The job's process ended with status {os.WEXITSTATUS(status)} and left no return."
        try:
            return self._journal.end_if_dead(job, failure(message))
        except OSError as error:
            log.error("Cannot write the return of job %s: %s", job["jid"], error)
            return False

    def _fork(self, work: Callable[[], None]) -> int:
        pid = os.fork()
        if pid:
            return pid
        status = 1
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            self._engine.close()
            if self._spare:
                self._spare.forget()
            for descriptor in self._signals:
                os.close(descriptor)
            salt_internals.new_event_loop()
            work()
            status = 0
        except Exception:
            log.exception("A process of Mother's engine failed")
        finally:
            os._exit(status)
