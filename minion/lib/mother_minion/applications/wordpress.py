"""WordPress's core, plugins and themes, by the headers that WordPress itself reads."""

from __future__ import annotations

import contextlib
import re

from .files import Files, Listing
from .found import Dependencies, Dependency, Unreadable, dependency, is_name, text_of

#: WordPress looks no further into a file for its headers.
_HEAD = 8192
_CORE_VERSION = re.compile(r"""(?:^|\r)[ \t]{0,20}\$wp_version *= *["']([^"'\n]{1,64})["']""", re.MULTILINE)


def read_core(files: Files, folder: str) -> Dependencies:
    version = _CORE_VERSION.search(text_of(files.read(f"{folder}/wp-includes/version.php", _HEAD)))
    if not version:
        raise Unreadable("states no version")
    return {dependency("wordpress", version[1])}


def is_content(name: str, listing: Listing) -> bool:
    """The folder may have any name, as Bedrock's `app` has."""
    return name == "wp-content" or {"plugins", "themes"} <= {*listing.folders, *listing.links}


def read_content(files: Files, folder: str) -> Dependencies:
    """What cannot be read is passed over: WordPress is never called clear, and one plugin must not hide the rest."""
    found = set()
    for kind in ("plugins", "mu-plugins", "themes"):
        with contextlib.suppress(Unreadable):
            listing = files.list(f"{folder}/{kind}")
            for name in filter(is_name, (*listing.folders, *listing.links, *listing.files)):
                with contextlib.suppress(Unreadable):
                    read = _theme if kind == "themes" else _plugin
                    found.add(read(files, f"{folder}/{kind}/{name}", name))
    return found


def _theme(files: Files, path: str, name: str) -> Dependency:
    return dependency(f"themes/{name}", _version(files, f"{path}/style.css", "Theme Name"))


def _plugin(files: Files, path: str, name: str) -> Dependency:
    if name.endswith(".php"):
        return dependency(f"plugins/{name[: -len('.php')]}", _version(files, path, "Plugin Name"))
    scripts = [each for each in files.list(path).files if each.endswith(".php")]
    for script in sorted(scripts, key=lambda each: each != f"{name}.php"):
        with contextlib.suppress(Unreadable):
            return dependency(f"plugins/{name}", _version(files, f"{path}/{script}", "Plugin Name"))
    raise Unreadable("is not a plugin")


def _version(files: Files, path: str, title: str) -> str | None:
    headers: dict[str, str] = {}
    for line in text_of(files.read(path, _HEAD)).splitlines():
        name, colon, value = line.replace("<?php", "", 1).lstrip(" \t/*#@").partition(":")
        if colon:
            headers.setdefault(name.lower(), value.partition("*/")[0].partition("?>")[0].strip())
    if not headers.get(title.lower()):
        raise Unreadable("has no header")
    return headers.get("version")
