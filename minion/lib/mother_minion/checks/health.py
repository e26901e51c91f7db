"""Turns a check's results into its status, which a blip does not change."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping

from .spec import Check

#: Seconds between runs while the last result disagrees with the status.
_IN_DOUBT = 15
_DAY = 86400
#: Seconds for which a check must pass to recover, by how often it has begun to fail within a day. This bounds how
#: many alerts a flapping check can open.
_CALM = (0, 60, 300, 1800, 6 * 3600)


@dataclass
class Health:
    kind: str
    #: `pending` until it has passed, or has failed for long enough; then `passing` or `failing`.
    status: str = "pending"
    #: Why it began to fail. Later reasons do not replace it, so a figure that creeps causes no reports.
    reason: str | None = None
    #: The times at which it began to fail, by the wall clock.
    openings: list[float] = field(default_factory=list)
    #: Since when, by the monotonic clock, every result has disagreed with the status.
    doubt_since: float | None = None

    def take(self, check: Check, result: Mapping[str, Any], now: float, wall: float) -> float:
        """Gives the seconds until the check should run again."""
        if result["ok"] != (self.status == "failing"):
            self.doubt_since = None
            if result["ok"]:
                self.status = "passing"
        elif self.doubt_since is None:
            self.doubt_since = now
        elif result["ok"] and now - self.doubt_since >= self._calm():
            self.status, self.reason, self.doubt_since = "passing", None, None
        elif not result["ok"] and now - self.doubt_since >= check["alert_after"]:
            self.status, self.reason, self.doubt_since = "failing", result["reason"], None
            self.openings = [*(at for at in self.openings if abs(wall - at) < _DAY), wall][-len(_CALM) :]
        return float(check["every"] if self.doubt_since is None else min(check["every"], _IN_DOUBT))

    def _calm(self) -> int:
        return _CALM[max(0, len(self.openings) - 1)]
