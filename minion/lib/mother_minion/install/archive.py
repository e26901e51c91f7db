"""Checks the extension's archive and unpacks it among the installed versions."""

from __future__ import annotations

import hashlib
import io
import os
import py_compile
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from .. import disk
from ..errors import MotherError


def unpack(code: Path, archive: bytes, sha256: str) -> str:
    """Gives the name of the version. It is not yet in use."""
    if hashlib.sha256(archive).hexdigest() != sha256.lower():
        raise MotherError(f"the extension's archive does not have the checksum {sha256}; nothing was changed")
    version = sha256.lower()[:12]
    folder = code / "versions" / version
    if not folder.is_dir():
        folder.parent.mkdir(0o755, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent, prefix="."))
        try:
            _extract(archive, draft)
            draft.chmod(0o755)
            draft.rename(folder)
            disk.flush(folder.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return version


def _extract(archive: bytes, into: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            name, content = PurePosixPath(member.name), tar.extractfile(member) if member.isfile() else None
            if name.is_absolute() or ".." in name.parts:
                raise MotherError(f"the extension's archive holds the path {name}; nothing was changed")
            if content is None:
                continue
            (into / name).parent.mkdir(0o755, parents=True, exist_ok=True)
            with open(into / name, "wb", opener=lambda path, flags: os.open(path, flags, 0o644)) as file:
                file.write(content.read())
                file.flush()
                os.fsync(file.fileno())
            if name.suffix == ".py":
                _compile(into / name)


def _compile(source: Path) -> None:
    """Finds a syntax error before any switch, and spares the engine the compiler's memory."""
    try:
        py_compile.compile(str(source), doraise=True)
    except py_compile.PyCompileError as error:
        raise MotherError(f"this Python cannot run the extension, so nothing was changed: {error}") from None
