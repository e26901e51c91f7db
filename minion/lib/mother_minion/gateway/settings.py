"""Where a gateway keeps things. One machine may be a minion and every kind of gateway, so they share nothing."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from .. import disk
from ..settings import Opts, Settings


@dataclass(frozen=True)
class GatewaySettings(Settings):
    kind: str = "master"

    @classmethod
    def of(cls, kind: str, opts: Opts) -> GatewaySettings:
        settings = cls(**vars(Settings.from_opts(opts)), kind=kind)
        return replace(settings, proxy=settings.proxy or disk.read_json(settings.proxy_path))

    @property
    def name(self) -> str:
        return f"mother-{self.kind}-gateway"

    @property
    def code(self) -> Path:
        return self.root / "opt" / self.name

    @property
    def pki(self) -> Path:
        return self.root / "etc/salt/pki" / self.name

    @property
    def state(self) -> Path:
        return self.root / "var/lib" / self.name

    @property
    def proxy_path(self) -> Path:
        """The proxy that install.sh used."""
        return self.pki / "proxy.json"

    def scratch_for(self, host: str) -> Path:
        # An id may be as long as a file's whole name.
        return self.state / "hosts" / hashlib.sha256(host.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class ScratchSettings(GatewaySettings):
    """For one piece of work. What it saves goes in `scratch`, and is deleted with that."""

    scratch: Path = Path()

    @property
    def state(self) -> Path:
        return self.scratch


@dataclass(frozen=True)
class HostSettings(ScratchSettings):
    """Calls are in the name of an SSH host."""

    host: str = ""

    @property
    def routes(self) -> str:
        return f"hosts/{self.host}/"
