"""The minion's engine: the link to the service, with this machine's Salt as its runner."""

from __future__ import annotations

import gc
import logging
import os
import signal
import threading
import time
from typing import Any

from .checks.monitor import Monitor
from .client import Client
from .install import guard
from .install.versions import TRIAL_SECONDS, Versions
from .link.journal import Journal
from .link.link import Link, spawn
from .runner import bus
from .runner.runner import SaltRunner
from .settings import Settings

log = logging.getLogger(__name__)


def main(opts: Any) -> None:
    guard.at_engine_start(opts)
    settings = Settings.from_opts(opts)
    client = Client(settings)  # Not `client_for`: jobs would inherit it, with the clock's correction as it is now.
    journal = Journal(settings.state)
    versions = Versions(settings.code)
    opts["grains"] = {**opts["grains"], "pid": os.getppid()}  # Cached grains would name an earlier daemon.
    gc.freeze()  # As in the loader file, now for what is shared with the zygote.
    runner = SaltRunner(settings, opts, journal, on_online=versions.confirm)

    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    spawn(runner.watch)
    spawn(lambda: bus.listen(settings, opts, runner))
    spawn(Monitor(settings, client).run)
    if versions.on_trial():
        spawn(lambda: _end_trial(versions))
    Link(settings, client, journal, runner).run(stop)
    os._exit(0)


def _end_trial(versions: Versions) -> None:
    """The job that upgraded does this too, unless the machine went down under it."""
    time.sleep(TRIAL_SECONDS)
    if versions.on_trial() and versions.fall_back():
        log.error("This version of Mother's extension did not reach the service; going back to the one before")
        os._exit(1)
