"""Which folders are scanned."""

from __future__ import annotations

import glob
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

from ..settings import Opts

MORE, SKIP = "mother_application_folders", "mother_application_skip"

#: The last is where Debian's WordPress keeps the plugins that were added by hand.
_DEFAULT = ("var/www", "srv", "var/lib/wordpress")
#: A state tree holds code that is yet to be deployed.
_DEFAULT_SKIP = ("srv/salt", "srv/pillar", "srv/formulas")
#: Where the library's formulas are told of a site's code, which may be anywhere.
_LIBRARY = (("php", "sites", "path"), ("node-app", "apps", "path"), ("static-site", "sites", "path"))


@dataclass
class Folders:
    roots: list[str]
    skipped: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def settings_of(opts: Opts) -> dict[str, Any]:
    """What the configuration and pillar say. It touches no disk, so the runner may ask often."""
    pillar = opts.get("pillar") or {}

    def given(option: str) -> list[str]:
        values = [source[option] for source in (opts, pillar) if source.get(option)]
        listed = [each for value in values for each in (value if isinstance(value, list) else [value])]
        return [each if isinstance(each, str) else "" for each in listed]

    return {"library": sorted(_library_paths(pillar)), MORE: given(MORE), SKIP: given(SKIP)}


def folders_of(root: Path, settings: dict[str, Any]) -> Folders:
    problems: list[str] = []

    def named(option: str) -> list[str]:
        patterns = [each for each in settings[option] if each.startswith("/") and "\0" not in each]
        if len(patterns) < len(settings[option]):
            problems.append(f"{option} has something that is no absolute path; make it a list such as [/opt/shop]")
        return [os.path.normpath(path) for pattern in patterns for path in sorted(glob.glob(pattern))]

    roots = [*(str(root / each) for each in _DEFAULT), *settings["library"], *named(MORE)]
    return Folders(roots, [*(str(root / each) for each in _DEFAULT_SKIP), *named(SKIP)], problems)


def _library_paths(pillar: Opts) -> Iterator[str]:
    for formula, key, setting in _LIBRARY:
        for site in _mapping(_mapping(pillar.get(formula)).get(key)).values():
            path = _mapping(site).get(setting)
            if isinstance(path, str) and path.startswith("/") and "\0" not in path and not site.get("absent"):
                # `current` is a link of whoever deploys, and the scan finds it from the folder above.
                above, name = os.path.split(os.path.normpath(path))
                yield above if name == "current" and above != "/" else os.path.join(above, name)


def _mapping(value: object) -> Opts:
    return value if isinstance(value, dict) else {}
