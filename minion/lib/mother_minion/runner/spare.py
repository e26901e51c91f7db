"""A process that is forked ahead of time, so that the next job does not wait for a fork and its page faults."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
from pathlib import Path
from typing import Callable

from ..link.journal import Job


def has_idle_core() -> bool:
    """At this instant, where Linux tells. Its load averages would lag by a minute."""
    try:
        runnable = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
    except (OSError, IndexError, ValueError):  # A container may hide it.
        return True
    return runnable <= (os.cpu_count() or 1)


class Spare:
    def __init__(self, edition: int) -> None:
        #: That of the warm Salt which the process has a copy of.
        self.edition = edition
        self.pid = 0
        self._jobs, self._giving = multiprocessing.Pipe(duplex=False)

    def start(
        self, fork: Callable[[Callable[[], None]], int], rehearse: Callable[[], None], perform: Callable[[Job], None]
    ) -> None:
        def wait_for_job() -> None:
            rehearse()
            try:
                with self._jobs:
                    job = self._jobs.recv()
            except EOFError:
                return
            perform(job)

        with self._jobs:
            self.pid = fork(wait_for_job)

    def give(self, job: Job) -> bool:
        """False if the process has died."""
        try:
            with self._giving:
                self._giving.send(job)
        except OSError:
            return False
        return True

    def forget(self) -> None:
        """For each fork. The process waits for as long as any other could still give it a job."""
        self._giving.close()

    def end(self) -> None:
        self._giving.close()
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
