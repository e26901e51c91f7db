"""Walks the folders, shallowest first, so that a scan that is cut short has still seen each site's top."""

from __future__ import annotations

import contextlib
import os
import re
from collections import deque
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Iterable

from .detect import Application, applications_in
from .files import Exhausted, Files, Limits, Listing, Missing, is_within, real_path
from .folders import MORE, SKIP, Folders
from .found import Dependencies, Json, Unreadable

#: Installed dependencies have lock files of their own, which nothing was installed from.
_DEPENDENCIES = {"node_modules", "bower_components", "site-packages"}
#: Inside an application these hold dependencies or data. Elsewhere a site may have such a name.
_PARTS = {"vendor", "bundle", "cached-copy", "tmp", "log", "logs", "cache", "storage", "uploads"}
_WORDPRESS = {"wp-admin", "wp-includes", "wp-content", "plugins", "mu-plugins", "themes", "languages", "upgrade"}
#: The library's formulas keep a site's data here, beside its code, and link to it.
_WRITABLE = ".writable"
#: The package manager answers for what is here.
_DISTRIBUTION = ("/usr/share", "/usr/lib")
_MAX_PATH = 300
_MAX_PROBLEMS = 5


@dataclass(frozen=True)
class _Place:
    real: str
    #: The path as it was reached, such as one through `current`, which stays the same from release to release.
    shown: str
    depth: int = 0
    in_application: bool = False


def scan(folders: Folders, limits: Limits = Limits(), before: Iterable[Json] = ()) -> Json:  # noqa: B008
    """Gives the `applications` of the minion's report.

    `before` is what the last scan found. An application that cannot be read now keeps those packages, or its alert
    would resolve with nothing fixed.
    """
    return _Scan(folders, limits, before).run()


class _Scan:
    def __init__(self, folders: Folders, limits: Limits, before: Iterable[Json]) -> None:
        self._limits = limits
        #: What the last scan found, and this one has yet to.
        self._before: dict[tuple[str, str], Dependencies] = {
            (each["path"], each["ecosystem"]): {(one["name"], one["version"]) for one in each["packages"]}
            for each in before
        }
        #: The folders that were not scanned to the end.
        self._unread: list[str] = []
        self._problems = list(folders.problems)
        self._found: list[Json] = []
        self._size = 0
        self._skipped = [os.path.realpath(each) for each in folders.skipped]
        self._seen: set[str] = set()
        self._roots = roots = [root for root in folders.roots if os.path.isdir(root)]
        self._waiting = deque(_Place(os.path.realpath(root), root) for root in roots if _is_admins(root))
        self._files = Files([place.real for place in self._waiting], limits)
        #: Links come last, so that a folder is known by its own path if it can be.
        self._links = deque(_Place(root, root) for root in roots if not _is_admins(root))

    def run(self) -> Json:
        try:
            while self._waiting or self._links:
                self._files.check_limits()
                if self._waiting:
                    self._visit(self._waiting.popleft())
                else:
                    self._follow(self._links.popleft())
        except Exhausted as limit:
            self._problems.insert(0, f"the scan stopped at its limit of {limit}; leave folders out with {SKIP}")
            self._unread = [_printable(root) for root in self._roots]
        self._keep_unreached()
        found = sorted(self._found, key=lambda each: (each["path"], each["ecosystem"]))
        return {"found": found, "problems": self._problems[:_MAX_PROBLEMS]}

    def _visit(self, place: _Place) -> None:
        if place.real in self._seen or is_within(place.real, self._skipped):
            return
        self._seen.add(place.real)
        if place.depth > self._limits.depth:
            return self._problem(place, f"is over {self._limits.depth} folders deep; leave it out with {SKIP}")
        try:
            listing = self._files.list(place.real)
        except Missing:
            return
        except Unreadable as error:
            return self._problem(place, str(error))
        if not listing.whole:
            most = self._limits.entries_of_a_folder
            return self._problem(place, f"has over {most:,} files; leave it out with {SKIP}")

        applications = list(applications_in(self._files, place.real, listing, place.in_application))
        for application in applications:
            self._add(_printable(place.shown), application)
        inside = place.in_application or bool(applications)
        is_wordpress = any(each.ecosystem == "WordPress" for each in applications)
        passed_over = _DEPENDENCIES | (_PARTS if inside else set()) | (_WORDPRESS if is_wordpress else set())
        # A stray lock file in `/var/www` does not make every site below it a part of one application.
        inside = inside and not (place.depth == 0 and os.path.basename(place.shown) in ("www", "srv"))

        def below(name: str) -> _Place:
            return _Place(os.path.join(place.real, name), os.path.join(place.shown, name), place.depth + 1, inside)

        if release := self._current_release(place, listing):
            if "shared" in listing.folders:
                self._waiting.append(replace(below("shared"), in_application=True))
            self._waiting.append(_Place(release, below("current").shown, place.depth + 1, inside))
            passed_over |= {"previous", *_other_releases(place.real, release, listing)}
        for names, queue in ((listing.folders, self._waiting), (listing.links, self._links)):
            queue.extend(below(name) for name in names if name not in passed_over and not name.startswith("."))

    def _current_release(self, place: _Place, listing: Listing) -> str | None:
        try:
            release = real_path(f"{place.real}/current") if "current" in listing.links else None
        except Unreadable:
            return None
        return release if release and is_within(release, [place.real]) and os.path.isdir(release) else None

    def _follow(self, link: _Place) -> None:
        try:
            target = real_path(link.real)
        except Unreadable:
            return
        if not os.path.isdir(target) or is_within(target, [*_DISTRIBUTION, *self._skipped]):
            return
        if link.real in self._skipped or not {*_DEPENDENCIES, _WRITABLE}.isdisjoint(target.split("/")):
            return
        if not is_within(target, self._files.roots):
            self._problem(link, f"is a link out of the scanned folders; name its target in {MORE} or {SKIP}")
        # An application's own links lead to its data, which visitors may have uploaded.
        elif not link.in_application:
            self._waiting.append(_Place(target, link.shown, link.depth))

    def _keep_unreached(self) -> None:
        with contextlib.suppress(Exhausted):
            for path, ecosystem in list(self._before):
                is_there = is_within(path, self._unread) and os.path.isdir(path)
                if is_there and not is_within(os.path.realpath(path), self._skipped):
                    self._add(path, Application(ecosystem, problem="the scan did not reach it"))

    def _add(self, path: str, application: Application) -> None:
        if len(self._found) >= self._limits.applications:
            raise Exhausted(f"{self._limits.applications} applications")
        before = self._before.pop((path, application.ecosystem), set())
        if application.problem:
            read = {name for name, _ in application.packages}
            application.packages |= {each for each in before if each[0] not in read}
        size = sum(len(f'{{"name":"{name}","version":"{version}"}},') for name, version in application.packages)
        if self._size + size > self._limits.report_bytes:
            application = Application(application.ecosystem, problem="its packages do not fit in the report")
        else:
            self._size += size
        packages = sorted(application.packages, key=lambda each: (each[0], each[1] or ""))
        self._found.append(
            {
                "path": path,
                "ecosystem": application.ecosystem,
                "packages": [{"name": name, "version": version} for name, version in packages],
                **({"problem": application.problem} if application.problem else {}),
            }
        )

    def _problem(self, place: _Place, what: str) -> None:
        self._unread.append(_printable(place.shown))
        self._problems.append(f"{_printable(place.shown)} {what}")


def _is_admins(root: str) -> bool:
    """A folder to scan may be reached through links, unless a site's user could have made one."""
    links = [each for each in (PurePath(root), *PurePath(root).parents) if os.path.islink(each)]
    return all(os.lstat(link).st_uid in (0, os.geteuid()) for link in links)


def _other_releases(folder: str, release: str, listing: Listing) -> set[str]:
    """They are kept for going back: in `releases`, as Capistrano has them, or beside `current` under like names."""
    name = os.path.relpath(release, folder).split("/")[0]
    if name in ("releases", "versions"):
        return {name}
    numbered = re.compile(r"(?:^v?|[-_.]v?)\d[\d._-]*$")
    if not numbered.search(name):
        return set()
    return {each for each in listing.folders if numbered.sub("#", each) == numbered.sub("#", name)}


def _printable(path: str) -> str:
    """The service counts in UTF-16, where a character may take two places."""
    text = "".join(each if each.isprintable() and ord(each) <= 0xFFFF else "\ufffd" for each in path)
    return text if len(text) <= _MAX_PATH else text[: _MAX_PATH - 1] + "\u2026"
