"""What Salt has written about a site, and what every step of a deploy shares."""

from __future__ import annotations

import ctypes
import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from .masking import mask

SETTINGS = Path("/etc/site-deploy")
LOG_LINES = 30
LOG_WIDTH = 300
AT_FDCWD, RENAME_EXCHANGE = -100, 2


@dataclass
class Site:
    id: str
    kind: str
    name: str
    where: str
    path: str
    copied: bool
    host: str
    scheme: str
    health_path: str | None
    variables: dict[str, str]
    user: str = ""
    # For PHP.
    php_version: str = ""
    public: str = "."
    writable: list[str] = field(default_factory=list)
    # For static sites.
    single_page: bool = False
    # For Node.js.
    port: int = 0
    runtime: str | None = None
    build: list[str] = field(default_factory=list)
    migrate: list[str] = field(default_factory=list)
    side_by_side: bool = True
    start_seconds: int = 10

    @classmethod
    def load(cls, site_id: str) -> Site:
        secrets = SETTINGS / site_id / "variables.json"
        variables = json.loads(secrets.read_bytes()) if secrets.exists() else {}
        return cls(id=site_id, variables=variables, **json.loads((SETTINGS / site_id / "site.json").read_bytes()))

    @property
    def private(self) -> Path:
        return SETTINGS / self.id

    @property
    def versions(self) -> Path:
        return Path(self.path).parent / ".versions" / self.name


class DeployError(Exception):
    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.log = log

    def explain(self, site: Site) -> str:
        # The log is masked before it is cut, as half of a secret would not be recognised.
        lines = [line[:LOG_WIDTH] for line in mask(self.log, site.variables).splitlines() if line.strip()]
        return "\n".join([f"{site.id} was not deployed: {self}", *lines[-LOG_LINES:]])


def run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode:
        raise DeployError(f"`{' '.join(command)}` failed.", done.stdout + done.stderr)
    return done.stdout


def read(file: Path) -> str:
    return file.read_text("utf-8") if file.exists() else ""


def write(file: Path, text: str, mode: int = 0o600) -> None:
    """A power cut leaves the old file or the new one, whole."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.new")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w", encoding="utf-8") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


def move_and_link(folder: Path, place: Path, target: Path) -> None:
    """Moves a folder to `place` and leaves a link to `target`, in one step, so that no request finds neither."""
    place.symlink_to(target)
    libc = ctypes.CDLL(None)
    if libc.renameat2(AT_FDCWD, bytes(folder), AT_FDCWD, bytes(place), RENAME_EXCHANGE):
        # NFS and older ZFS cannot exchange. Any other fault is raised by this second try.
        place.unlink()
        folder.rename(place)
        folder.symlink_to(target)
