"""What a reader makes of an application's files. Only well-formed names and versions get past here."""

from __future__ import annotations

import json
import re
from typing import Any, Dict, Optional, Set, Tuple

#: A name, and its version unless that is a branch, a URL or the like.
Dependency = Tuple[str, Optional[str]]
Dependencies = Set[Dependency]
Json = Dict[str, Any]

_NAME = re.compile(r"(?!-)(?:@?[\w.~-]+/)?[\w.~][\w.~-]*", re.ASCII)
_VERSION = re.compile(r"[vV]?(\d[\w.+-]{0,63})", re.ASCII)
_MAX_NAME = 214


class Unreadable(Exception):
    """Its message follows the file's name in the report, so it never quotes the file."""


def is_name(name: object) -> bool:
    return isinstance(name, str) and len(name) <= _MAX_NAME and bool(_NAME.fullmatch(name))


def dependency(name: object, version: object) -> Dependency:
    if not is_name(name):
        raise Unreadable("has a package with a malformed name")
    # A URL in place of a version may hold a password.
    match = _VERSION.fullmatch(version) if isinstance(version, str) else None
    return str(name), match[1] if match else None


def json_object(data: bytes) -> Json:
    try:
        return mapping(json.loads(data))
    except (ValueError, RecursionError):
        raise Unreadable("is not valid JSON") from None


def mapping(value: object) -> Json:
    if not isinstance(value, dict):
        raise Unreadable("is not laid out as a lock file")
    return value


def text_of(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")
