"""npm's lock file, in versions 1 to 3."""

from __future__ import annotations

from .found import Dependencies, Json, Unreadable, dependency, json_object, mapping


def read_lock(data: bytes) -> Dependencies:
    lock = json_object(data)
    if "packages" in lock:
        return _by_path(mapping(lock["packages"]))
    if lock.get("lockfileVersion") == 1 or "dependencies" in lock:
        return _nested(lock)
    raise Unreadable("is not laid out as a lock file")


def _by_path(packages: Json) -> Dependencies:
    found = set()
    for path, value in packages.items():
        entry = mapping(value)
        _, installed, folder = f"/{path}".rpartition("/node_modules/")
        # The root, workspaces and links are the application's own code. What they need has entries of its own.
        if installed and not entry.get("link") and entry.get("dev") is not True:
            # An alias has the real package's name inside.
            found.add(dependency(entry.get("name", folder), entry.get("version")))
    return found


def _nested(lock: Json) -> Dependencies:
    found, parents = set(), [lock]
    while parents:
        for name, value in mapping(parents.pop().get("dependencies", {})).items():
            entry = mapping(value)
            parents.append(entry)
            version = str(entry.get("version"))
            if entry.get("dev") is True or (version.startswith("file:") and not version.endswith(("gz", ".tar"))):
                continue
            if version.startswith("npm:"):
                name, _, version = version[len("npm:") :].rpartition("@")
            found.add(dependency(name, version))
    return found
