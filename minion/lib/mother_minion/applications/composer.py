"""Composer's lock file."""

from __future__ import annotations

from .found import Dependencies, Unreadable, dependency, json_object, mapping


def read_lock(data: bytes) -> Dependencies:
    """Development packages are listed apart, under `packages-dev`."""
    packages = json_object(data).get("packages")
    if not isinstance(packages, list):
        raise Unreadable("is not laid out as a lock file")
    found = set()
    for entry in map(mapping, packages):
        name, version = dependency(entry.get("name"), entry.get("version"))
        # A branch such as `2.x-dev` does not say which of its commits is installed.
        found.add((name.lower(), None if version and version.lower().endswith("dev") else version))
    return found
