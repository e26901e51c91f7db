from __future__ import annotations


class Failed(Exception):
    """A check has failed. `reason` goes into alerts, so it quotes neither the check's text nor what it has read."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        #: May hold secrets, so only a job's return has it.
        self.output = output
