"""Reads a check as its author wrote it. No message shows a value, which may be a secret."""

from __future__ import annotations

import ipaddress
import re
from typing import Any, Callable, Dict, Mapping
from urllib.parse import urlsplit

from ..errors import MotherError

#: A check with its `kind`, its `target`, and every setting of that kind.
Check = Dict[str, Any]

MAX_CHECKS = 100
_MAX_TEXT = 4000
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


class BadCheck(MotherError):
    pass


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value or len(value) > _MAX_TEXT:
        raise BadCheck(f"text of 1 to {_MAX_TEXT} characters (quote it)")
    return str(value)


def _matching(pattern: str, expected: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not isinstance(value, str) or len(value) > _MAX_TEXT or not re.fullmatch(pattern, value, re.ASCII):
            raise BadCheck(expected)
        return str(value)

    return read


def _whole(low: int, high: int, unit: str) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        # A value from `mother pillar set` may be text.
        if not re.fullmatch(r"[0-9]{1,9}", str(value)) or not low <= int(value) <= high:
            raise BadCheck(f"a whole number of {unit} from {low} to {high}")
        return int(value)

    return read


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise BadCheck("true or false")
    return value


def _url(value: Any) -> str:
    expected = "a URL with no spaces, such as https://example.com/health"
    url = _matching(r"(?i)https?://[^\x00-\x20\x7f]+", expected)(value)
    try:
        parts = urlsplit(url)
        if (parts.hostname or "").encode("idna") and parts.port != 0 and "*" not in str(parts.hostname):
            return url
    except ValueError:
        pass
    raise BadCheck(expected)


def _address(value: Any) -> str:
    try:
        return str(ipaddress.ip_address(_text(value)))
    except (BadCheck, ValueError):
        raise BadCheck("an IP address, such as 127.0.0.1") from None


def _statuses(value: Any) -> list[list[int]]:
    """Gives ranges, each as its first and last status."""
    given = value if isinstance(value, list) else [value]
    found = [re.fullmatch(r"([1-5][0-9]{2})(?:-([1-5][0-9]{2}))?", str(each)) for each in given]
    ranges = [[int(each[1]), int(each[2] or each[1])] for each in found if each]
    if not 0 < len(ranges) == len(given) <= 10 or any(low > high for low, high in ranges):
        raise BadCheck("a status such as 200, a range such as 200-399, or a list of up to 10 of those")
    return ranges


def _room(value: Any) -> dict[str, Any]:
    found = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,3})?) ?(%|[KMGT])(?:I?B)?", str(value).upper())
    if not found or float(found[1]) == 0 or (found[2] == "%" and float(found[1]) > 100):
        raise BadCheck("a share such as 10%, or a size such as 2G")
    amount = float(found[1])
    least = {"percent": amount} if found[2] == "%" else {"bytes": int(amount * _UNITS[found[2]])}
    return {**least, "text": found[1] + found[2]}


_path = _matching(r"/[^\x00-\x1f]*", "a path that starts with /")


def _certificate(value: Any) -> str:
    try:
        return _url(value) if str(value).lower().startswith("https://") else _path(value)
    except BadCheck:
        raise BadCheck("the path of a PEM file, or a URL such as https://example.com") from None


#: For each kind, how to read its target. Then each setting's reader and default.
_KINDS: dict[str, tuple[Callable[[Any], str], dict[str, tuple[Callable[[Any], Any], Any]]]] = {
    "http": (
        _url,
        {"address": (_address, None), "status": (_statuses, None), "contains": (_text, None), "verify": (_flag, True)},
    ),
    "unit": (_matching(r"\w[\w:.@\\-]{0,254}", "the name of one systemd unit"), {}),
    "certificate": (_certificate, {"address": (_address, None), "days": (_whole(0, 3650, "days"), 14)}),
    "disk": (_path, {"free": (_room, _room("10%"))}),
    "command": (_text, {"user": (_matching(r"\w[\w.-]{0,31}", "the name of a user"), None)}),
}
_TIMES = {
    "timeout": (_whole(1, 60, "seconds"), 10),
    "every": (_whole(1, 86400, "seconds"), 60),
    "alert_after": (_whole(0, 86400, "seconds"), 180),
}


def read_name(name: Any) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}", name):
        raise BadCheck("needs another name: up to 100 letters, digits and _.@- as text, starting with no sign")
    return str(name)


def read_check(given: Any) -> Check:
    """Raises BadCheck, whose message follows the check's name in a sentence.

    read_check({"disk": "/", "free": "2G"})
    """
    kinds = [kind for kind in _KINDS if kind in given] if isinstance(given, Mapping) else []
    if len(kinds) != 1:
        raise BadCheck(f"must be a mapping with exactly one of the keys {', '.join(_KINDS)}")
    kind = kinds[0]
    read_target, own = _KINDS[kind]
    settings = {kind: (read_target, None), **own, **_TIMES}
    for key in given:
        if key not in settings:
            raise BadCheck(f"has no setting `{str(key)[:40]}`; use one of: {', '.join(settings)}")
    check: Check = {key: default for key, (_, default) in settings.items()}
    for key in given:
        try:
            # A null is refused too: it is what a missing pillar value leaves, and would weaken the check unseen.
            check[key] = settings[key][0](given[key])
        except BadCheck as expected:
            raise BadCheck(f"needs `{key}` to be {expected}") from None
    target = check.pop(kind)
    if kind == "certificate" and check["address"] and target.startswith("/"):
        raise BadCheck("names a file, so it takes no `address`")
    return {"kind": kind, "target": target, **check}
