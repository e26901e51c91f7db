"""The versions of a site's code. The site's own path is a link to the one that serves."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from .site import DeployError, Site, move_and_link, read, run, write

# The one that serves, and two to go back to without a build.
KEPT = 3
INCOMING = "incoming"


@dataclass
class Version:
    site: Site
    name: str

    @property
    def folder(self) -> Path:
        return self.site.versions / self.name if self.site.copied else Path(self.site.path)

    def file(self, extension: str) -> Path:
        return self.site.private / "versions" / f"{self.name}.{extension}"


def new_name() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"


def _files(folder: Path, leave_out: str = "") -> Iterator[tuple[str, Path]]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != leave_out)
        for name in sorted(files):
            yield os.path.relpath(os.path.join(parent, name), folder), Path(parent, name)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def fingerprint(site: Site, inputs: object) -> str:
    """Of all that a version is made from."""
    files = _files(site.versions / INCOMING) if site.copied else iter(())
    return _digest([site.path, inputs, [(name, hashlib.sha256(file.read_bytes()).hexdigest()) for name, file in files]])


def _listing(version: Version) -> str:
    """Tells whether someone has changed a version's files since it was made."""
    files = _files(version.folder, leave_out="node_modules") if version.site.copied else iter(())
    return _digest([(name, (status := file.lstat()).st_size, status.st_mtime_ns) for name, file in files])


def _recorded(site: Site) -> list[Version]:
    """The one that served last comes first."""
    files = sorted((site.private / "versions").glob("*.json"), key=lambda file: -file.stat().st_mtime_ns)
    return [Version(site, file.stem) for file in files]


def find(site: Site, wanted: str) -> Version | None:
    for version in _recorded(site):
        facts = json.loads(read(version.file("json")))
        if facts["wanted"] == wanted and version.folder.is_dir() and facts["listing"] == _listing(version):
            return version
    return None


def copy_code(version: Version) -> None:
    if version.site.copied:
        try:
            shutil.copytree(version.site.versions / INCOMING, version.folder, symlinks=True)
        except OSError as error:
            raise DeployError("its code could not be copied; see whether the disk is full.", str(error)) from error


def record(version: Version, wanted: str) -> None:
    # The files reach the disk before anything that a reboot would follow to them.
    run("sync", "--file-system", str(version.folder))
    write(version.file("json"), json.dumps({"wanted": wanted, "listing": _listing(version)}))


def linked(site: Site) -> str:
    return Path(os.readlink(site.path)).name if site.copied and os.path.islink(site.path) else ""


def is_serving(version: Version) -> bool:
    return not version.site.copied or linked(version.site) == version.name


def link(version: Version) -> None:
    site, path = version.site, Path(version.site.path)
    version.file("json").touch()
    if not site.copied:
        return
    if path.is_dir() and not path.is_symlink():
        # The formula's first release kept the code in a plain folder. It is kept, and pruned, as a version.
        plain = Version(site, new_name())
        try:
            move_and_link(path, plain.folder, version.folder)
        except OSError as error:
            raise DeployError(f"{path} must become a link; if it is a mount point, mount {path.parent}.") from error
        write(plain.file("json"), json.dumps({"wanted": None}))
        return
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(version.folder)
    draft.replace(path)


def remove(version: Version) -> None:
    for extension in ("json", "env"):
        version.file(extension).unlink(missing_ok=True)
    if version.site.copied:
        run("rm", "-rf", "--one-file-system", str(version.folder))


def prune(site: Site, in_use: set[str]) -> None:
    recorded = [version.name for version in _recorded(site)]
    folders = os.listdir(site.versions) if site.copied else []
    for name in {*recorded, *folders} - {INCOMING, *in_use, *recorded[:KEPT]}:
        remove(Version(site, name))
