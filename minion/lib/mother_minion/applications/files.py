"""Reads, as root, folders that a site's user can write, and may be changing right now."""

from __future__ import annotations

import contextlib
import itertools
import os
import stat
import time
from dataclasses import dataclass, field
from typing import Iterable, Iterator

from .found import Unreadable

MB = 2**20


@dataclass(frozen=True)
class Limits:
    seconds: float = 120
    entries: int = 500_000
    entries_of_a_folder: int = 20_000
    depth: int = 32
    bytes: int = 256 * MB
    bytes_of_a_file: int = 8 * MB
    applications: int = 500
    #: Of all names and versions, as JSON.
    report_bytes: int = 3 * MB // 2


class Exhausted(Exception):
    """The scan as a whole has reached a limit, which the message names."""


class Missing(Unreadable):
    pass


@dataclass
class Listing:
    folders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    #: FIFOs and devices are among these, and `read` refuses them.
    files: list[str] = field(default_factory=list)
    whole: bool = True


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(folder.rstrip("/") + "/") for folder in folders)


class Files:
    """Opens nothing outside `roots`, which are real paths, and nothing but folders and regular files."""

    def __init__(self, roots: list[str], limits: Limits) -> None:
        self.roots = roots
        self._limits = limits
        self._deadline = time.monotonic() + limits.seconds
        self._entries = self._bytes = 0

    def list(self, path: str) -> Listing:
        listing, most = Listing(), self._limits.entries_of_a_folder
        with _explained(), _folder(self._resolve(path)) as folder, os.scandir(folder) as scan:
            entries = [*itertools.islice(scan, most + 1)]
            for entry in sorted(entries, key=lambda each: each.name):
                if entry.is_symlink():
                    listing.links.append(entry.name)
                else:
                    (listing.folders if entry.is_dir(follow_symlinks=False) else listing.files).append(entry.name)
        listing.whole = len(entries) <= most
        self._entries += len(entries)
        # Each folder that waits its turn is held in memory by its whole path.
        self._bytes += sum(len(path) + len(name) for name in (*listing.folders, *listing.links))
        return listing

    def read(self, path: str, head: int | None = None) -> bytes:
        """The whole file, or only its first `head` bytes."""
        most = self._limits.bytes_of_a_file
        with _explained():
            parent, name = os.path.split(self._resolve(path))
            with _folder(parent) as folder:
                _require_regular(os.stat(name, dir_fd=folder, follow_symlinks=False))
                # The file may be swapped at this moment, so the open neither follows nor waits, and is checked again.
                descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
            try:
                _require_regular(os.fstat(descriptor))
                with open(descriptor, "rb", closefd=False) as file:
                    data = file.read(head or most + 1)
            finally:
                os.close(descriptor)
        self._bytes += len(data)
        if len(data) > most:
            raise Unreadable(f"is over {most // MB} MB")
        return data

    def check_limits(self) -> None:
        if time.monotonic() > self._deadline:
            raise Exhausted(f"{self._limits.seconds:g} s")
        if self._entries > self._limits.entries:
            raise Exhausted(f"{self._limits.entries:,} files")
        if self._bytes > self._limits.bytes:
            raise Exhausted(f"{self._limits.bytes // MB} MB")

    def _resolve(self, path: str) -> str:
        self.check_limits()
        real = real_path(path)
        if not is_within(real, self.roots):
            raise Unreadable("is a link out of the scanned folders")
        return real


def real_path(path: str) -> str:
    # The kernel refuses a long chain of links at once, where `realpath` would follow it to the end.
    with _explained():
        os.stat(path)
        return os.path.realpath(path)


@contextlib.contextmanager
def _folder(real: str) -> Iterator[int]:
    """Goes down one folder at a time, so that one that has since become a link is refused."""
    descriptor = os.open("/", os.O_PATH)
    try:
        for name in filter(None, real.split("/")):
            above, descriptor = descriptor, os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(above)
        above, descriptor = descriptor, os.open(".", os.O_RDONLY | os.O_DIRECTORY, dir_fd=descriptor)
        os.close(above)
        yield descriptor
    finally:
        os.close(descriptor)


def _require_regular(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("is not a regular file")


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise Missing("is missing") from None
    except OSError as error:
        raise Unreadable(f"cannot be read ({error.strerror})") from None
