"""Bundler's lock file. It has no groups, so the Gemfile tells which gems are for development."""

from __future__ import annotations

import re
from typing import Iterable

from .found import Dependencies, Unreadable, dependency, text_of
from .gemfile import development_gems

#: A gem, with its version or its requirement in brackets. `!` marks one that has a source of its own.
_ENTRY = re.compile(r"( {2}| {4}| {6})([^\s(!]+)(?: \(([^()]*)\))?!?")
_SOURCES = ("GEM", "GIT", "PATH", "PLUGIN SOURCE")
_CONFLICT = ("<<<<<<<", "=======", ">>>>>>>")


def read_lock(data: bytes, gemfile: bytes | None) -> Dependencies:
    gems: Dependencies = set()
    needs: dict[str, set[str]] = {}
    direct: set[str] = set()
    sections: set[str] = set()
    section, gem, own_code = "", "", False
    for line in filter(None, map(str.rstrip, text_of(data).splitlines())):
        if line.startswith(_CONFLICT):
            raise Unreadable("has a merge conflict")
        if not line.startswith(" "):
            section, own_code = line, False
            sections.add(section)
        elif section in _SOURCES and not line.startswith("    "):
            if section == "PATH" and line.startswith("  remote: "):
                own_code = "vendor/" not in line
        elif section in (*_SOURCES, "DEPENDENCIES"):
            entry = _ENTRY.fullmatch(line)
            if not entry:
                raise Unreadable("is not laid out as a lock file")
            indent, name, version = entry.groups()
            if section == "DEPENDENCIES":
                direct.add(name)
            elif len(indent) == 6:
                needs.setdefault(gem, set()).add(name)
            else:
                gem = name
                needs.setdefault(gem, set())
                if not own_code:
                    # A platform follows the first dash, as in `1.15.4-x86_64-linux`.
                    gems.add(dependency(name, (version or "").partition("-")[0]))
    if "DEPENDENCIES" not in sections or sections.isdisjoint(_SOURCES) or (direct - {"bundler"} and not needs):
        raise Unreadable("is not laid out as a lock file")

    development = development_gems(text_of(gemfile)) if gemfile else set()
    unused = _with_needs(development, needs) - _with_needs(direct - development, needs)
    return {each for each in gems if each[0] not in unused}


def _with_needs(gems: Iterable[str], needs: dict[str, set[str]]) -> set[str]:
    reached = set(gems)
    waiting = list(reached)
    while waiting:
        more = needs.get(waiting.pop(), set()) - reached
        reached |= more
        waiting += more
    return reached
