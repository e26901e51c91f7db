"""Asks for each URL over and over, and writes a tally when it is stopped. Usage: poll.py FILE URL..."""

from __future__ import annotations

import signal
import sys
import threading
import time
import urllib.request
from http.client import HTTPException
from pathlib import Path


def poll(url: str, stop: threading.Event, outcomes: list[str]) -> None:
    while not stop.wait(0.05):
        try:
            with urllib.request.urlopen(url, timeout=20) as answer:
                outcomes.append("" if answer.read() else f"{url}: an empty answer")
        except (OSError, HTTPException) as error:
            outcomes.append(f"{time.strftime('%X')} {url}: {error}")


def main(file: str, *urls: str) -> None:
    stop = threading.Event()
    outcomes: list[str] = []
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    threads = [threading.Thread(target=poll, args=(url, stop, outcomes)) for url in urls]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    failures = [outcome for outcome in outcomes if outcome]
    Path(file).write_text("\n".join([*failures[:10], f"{len(outcomes)} requests, {len(failures)} failed\n"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
