"""The installed packages, with the source names and versions that advisories use."""

from __future__ import annotations

import hashlib
import os
import subprocess
import time
import zlib
from pathlib import Path
from typing import Any, Dict

from .. import disk, values
from ..applications import last_scan
from ..client import client_for
from ..errors import MotherError
from ..settings import Settings

Package = Dict[str, Any]

DPKG_QUERY = [
    "dpkg-query",
    "--show",
    "--showformat=${db:Status-Status}\\t${Package}\\t${Version}\\t${source:Package}\\t${source:Version}"
    "\\t${db:Status-Want}\\n",
]
RPM_QUERY = ["rpm", "-qa", "--qf", "%{NAME}\\t%{EPOCH}\\t%{VERSION}-%{RELEASE}\\t%{SOURCERPM}\\t%{INSTALLTIME}\\n"]

_REBOOT_FLAG = Path("/run/reboot-required")
_RPM_DATABASES = [
    Path(folder, name)
    for folder in ("/var/lib/rpm", "/usr/lib/sysimage/rpm")
    for name in ("Packages", "Packages.db", "rpmdb.sqlite")
]
#: As `needs-restarting -r` has it: the machine runs the old one of these until it boots again.
_RPM_NEEDS_BOOT = {
    *("kernel", "kernel-core", "kernel-rt", "glibc", "linux-firmware", "microcode_ctl"),
    *("systemd", "dbus", "dbus-broker", "dbus-daemon"),
}


def signature() -> Any:
    """Cheap, and changes whenever the report might."""
    status = Path(os.environ.get("DPKG_ADMINDIR", "/var/lib/dpkg"), "status")
    return [_period(), *(disk.signature(path) for path in (status, _REBOOT_FLAG, *_RPM_DATABASES))]


def parse_dpkg(listing: str) -> list[Package]:
    rows = [line.split("\t") for line in listing.splitlines()]
    held = {row[1] for row in rows if row[5:] == ["hold"]}
    found = _sorted([row[1:5] for row in rows if row[0] not in ("not-installed", "config-files")])
    return [{**package, "held": True} if package["name"] in held else package for package in found]


def parse_rpm(listing: str, booted: float) -> tuple[list[Package], bool]:
    rows, reboot = [], False
    for name, epoch, version, source_rpm, installed in (line.split("\t") for line in listing.splitlines()):
        if name == "gpg-pubkey":
            continue
        # A source RPM's file name leaves out the epoch.
        prefix = "" if epoch in ("(none)", "0") else f"{epoch}:"
        parts = source_rpm.rsplit(".", 2)[0].rsplit("-", 2)
        source, source_version = (parts[0], "-".join(parts[1:])) if len(parts) == 3 else (name, version)
        rows.append([name, prefix + version, source, prefix + source_version])
        reboot = reboot or (name in _RPM_NEEDS_BOOT and installed.isdigit() and int(installed) > booted)
    return _sorted(rows), reboot


def report(settings: Settings, os_family: str | None, booted: float) -> None:
    if os_family == "Debian":
        packages, reboot = parse_dpkg(_output(DPKG_QUERY)), _REBOOT_FLAG.exists()
    elif os_family in ("RedHat", "Suse"):
        packages, reboot = parse_rpm(_output(RPM_QUERY), booted)
    else:
        packages, reboot = [], False
    body = {"packages": packages, "rebootRequired": reboot, "applications": last_scan.read(settings)}
    record = settings.state / "reported/packages.json"
    digest = hashlib.sha256(values.dumps([body, _period()])).hexdigest()
    if disk.read_json(record) != digest:
        client_for(settings).call("PUT", "packages", body)
        disk.write_json(record, digest, durable=False)


def _period() -> int:
    """Changes once a day, at a time of the machine's own, so that a list that the service lacks is sent again."""
    return (int(time.time()) + zlib.crc32(os.uname().nodename.encode())) // 86400


def _sorted(rows: list[list[str]]) -> list[Package]:
    # One entry for a package that is installed for two architectures.
    return [dict(zip(("name", "version", "source", "sourceVersion"), row)) for row in sorted(set(map(tuple, rows)))]


def _output(command: list[str]) -> str:
    try:
        environment = {**os.environ, "LC_ALL": "C"}
        done = subprocess.run(command, capture_output=True, check=True, timeout=120, env=environment)
    except (OSError, subprocess.SubprocessError) as error:
        raise MotherError(f"cannot list the packages: {error}") from None
    return done.stdout.decode(errors="replace")
