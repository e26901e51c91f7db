"""Decides whether a version answers."""

from __future__ import annotations

import time
from http.client import HTTPException
from typing import Callable

from .site import Site

REQUEST_SECONDS = 10
# One good answer says little of an app that falls over after it.
GOOD_IN_A_ROW = 3
PAUSE_SECONDS = 0.3

Ask = Callable[[], int]


def status_of(ask: Ask) -> int | None:
    try:
        return ask()
    except (OSError, HTTPException):
        return None


def has_page(ask: Ask) -> bool:
    return (status_of(ask) or 500) < 400


def fault(site: Site, ask: Ask, had_page: bool = False) -> str | None:
    """An API may have nothing at `/`, so a 404 there counts only if the version before had a page."""
    status, path = status_of(ask), site.health_path or "/"
    if status is None:
        return f"gave no answer to GET {path}"
    if status >= (400 if site.health_path else 500):
        return f"answered {status} to GET {path}"
    if status == 404 and had_page:
        return f"has no page at / any more (if that is meant, name another in {site.where}:health_path)"
    return None


def await_answers(site: Site, ask: Ask, had_page: bool, has_ended: Callable[[], bool] = lambda: False) -> str | None:
    """Gives the last fault, if the version does not answer in time."""
    deadline, good = time.monotonic() + site.start_seconds, 0
    while good < GOOD_IN_A_ROW:
        found = fault(site, ask, had_page)
        time.sleep(PAUSE_SECONDS)
        if has_ended():
            return "crashed"
        if found and time.monotonic() > deadline:
            return found
        good = 0 if found else good + 1
    return None
