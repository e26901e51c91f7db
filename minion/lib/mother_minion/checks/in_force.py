"""The checks that this machine's state runs have left in force. Like what states write, they may hold secrets."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import disk
from ..content import placement
from ..errors import MotherError
from .spec import MAX_CHECKS, Check

_FORMAT = 1


@dataclass
class Declared:
    #: Each has the `sls` that declares it.
    by_states: dict[str, Check] = field(default_factory=dict)
    #: None turns off the check of that name.
    by_pillar: dict[str, Check | None] = field(default_factory=dict)

    def checks(self) -> dict[str, Check]:
        both: dict[str, Any] = {**self.by_states, **self.by_pillar}
        return {name: check for name, check in sorted(both.items()) if check}

    def require_few(self) -> None:
        if (count := len(self.checks())) > MAX_CHECKS:
            raise MotherError(f"{count} checks are declared, and the limit is {MAX_CHECKS}; remove some")


def path(state: Path) -> Path:
    return state / placement.CHECKS


def read(state: Path) -> Declared:
    """Raises if the file is damaged, as no checks at all would count as a pass."""
    stored = disk.read_json(path(state))
    if stored is None and not path(state).exists():
        return Declared()
    if not isinstance(stored, dict) or stored.get("format") != _FORMAT:
        raise MotherError(f"{path(state)} is damaged, or of a newer format; run a highstate to write it again")
    return Declared(stored["states"], stored["pillar"])


def write(state: Path, declared: Declared) -> None:
    """Leaves an unchanged file alone, so that the monitor keeps its timing."""
    stored = {"format": _FORMAT, "states": declared.by_states, "pillar": declared.by_pillar}
    if (declared == Declared() and not path(state).exists()) or stored == disk.read_json(path(state)):
        return
    disk.write_json(path(state), stored)
