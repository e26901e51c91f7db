"""Hides the values of a site's variables in its log, which goes into a job's return."""

from __future__ import annotations

import base64
import json
import re
from urllib.parse import quote, quote_plus, unquote

# A shorter value, such as `1`, would hide line numbers and tell nothing.
SHORTEST = 4
PUBLIC = ("NODE_ENV", "HOST", "PORT")


def forms(value: str) -> set[str]:
    """A value as programs print it: whole or by line, encoded, as a URL's password, or cut short in a PHP trace."""
    passwords = re.findall(r"://[^/:@]*:(.+)@", value)
    parts = {value, value[:15], *value.splitlines(), *passwords, *map(unquote, passwords)}
    parts.update(re.findall(r"[\w+/-]{16,}", value))
    encoded = {base64.b64encode(value.encode()).decode().rstrip("="), json.dumps(value)[1:-1]}
    return parts | encoded | {quote(value, safe=""), quote(value, safe="!'()*"), quote_plus(value)}


def mask(text: str, variables: dict[str, str]) -> str:
    values = [value for name, value in variables.items() if name not in PUBLIC and len(value) >= SHORTEST]
    hidden = bytearray(len(text))
    for form in {form.replace("\\", "") for value in values for form in forms(value)}:
        if len(form) >= SHORTEST:
            # Quoting a value puts backslashes into it.
            for found in re.finditer(r"\\*".join(map(re.escape, form)), text):
                hidden[found.start() : found.end()] = b"\1" * len(found[0])
    for stretch in reversed(list(re.finditer(b"\1+", hidden))):
        text = f"{text[: stretch.start()]}***{text[stretch.end() :]}"
    return text
