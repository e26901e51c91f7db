"""Tells which applications a folder holds."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field
from typing import Callable, Iterator

from . import bundler, composer, npm, wordpress
from .files import Files, Listing
from .found import Dependencies, Unreadable

_OTHER_NPM_LOCKS = ("yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb")


@dataclass
class Application:
    ecosystem: str
    packages: Dependencies = field(default_factory=set)
    #: Why its packages are not known.
    problem: str | None = None


def applications_in(files: Files, folder: str, listing: Listing, in_application: bool) -> Iterator[Application]:
    names = {*listing.files, *listing.links, *listing.folders}

    def first(*candidates: str) -> str | None:
        return next((name for name in candidates if name in names), None)

    def read_gems(path: str) -> Dependencies:
        gemfile = None
        with contextlib.suppress(Unreadable):  # Without it, every gem counts.
            gemfile = files.read(f"{folder}/{'gems.rb' if path.endswith('.locked') else 'Gemfile'}")
        return bundler.read_lock(files.read(path), gemfile)

    def read(ecosystem: str, name: str, reader: Callable[[str], Dependencies]) -> Application:
        try:
            return Application(ecosystem, reader(f"{folder}/{name}"))
        except Unreadable as error:
            return Application(ecosystem, problem=f"{name} {error}")

    if lock := first("npm-shrinkwrap.json", "package-lock.json"):
        yield read("npm", lock, lambda path: npm.read_lock(files.read(path)))
    elif lock := first(*_OTHER_NPM_LOCKS):
        yield Application("npm", problem=f"{lock} is not read, only package-lock.json")
    elif {"package.json", "node_modules"} <= names and not in_application:
        yield Application("npm", problem="package-lock.json is missing")

    if "composer.lock" in names:
        yield read("Packagist", "composer.lock", lambda path: composer.read_lock(files.read(path)))
    elif {"composer.json", "vendor"} <= names and not in_application:
        yield Application("Packagist", problem="composer.lock is missing")

    if lock := first("gems.locked", "Gemfile.lock"):
        yield read("RubyGems", lock, read_gems)
    elif {"Gemfile", "config.ru"} <= names and not in_application:
        yield Application("RubyGems", problem="Gemfile.lock is missing")

    # Where it is a link, the core is elsewhere: found there, or the distribution's package.
    if "wp-includes" in listing.folders:
        site = read("WordPress", "wp-includes/version.php", lambda _: wordpress.read_core(files, folder))
        site.packages |= wordpress.read_content(files, f"{folder}/wp-content")
        yield site
    elif wordpress.is_content(os.path.basename(folder), listing) and (content := wordpress.read_content(files, folder)):
        yield Application("WordPress", content)
