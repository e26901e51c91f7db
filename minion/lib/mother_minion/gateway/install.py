"""`install.sh --gateway KIND`. Nothing that Salt reads changes until the service has said yes."""

from __future__ import annotations

import argparse
import os
import pwd
import shlex
import shutil
import socket
import sys
from pathlib import Path
from typing import Any

from .. import disk
from ..errors import MotherError
from ..identity import Identity, Key
from ..install import config, enrol
from ..install.archive import unpack
from ..install.salt_files import SaltFiles
from ..install.versions import Versions
from ..link import wake
from ..transport import Transport
from . import services
from .settings import GatewaySettings

_UNIT = """[Unit]
Description=Mother's {title} gateway
Wants=network-online.target
After=network-online.target

[Service]
ExecStart={launcher}
Restart=always
RestartSec=5
{ending}
[Install]
WantedBy=multi-user.target
"""
_SSH_ENDING = """# Jobs outlive a restart, and the next gateway sends their returns.
KillMode=process
"""


class Installer:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._root = Path(options.root)
        self._own = SaltFiles(GatewaySettings(self._root), "master").refuse_broken().own
        opts = {"mother_proxy": config.shell_proxy(options.url), **self._own, "mother_root": self._root}
        self._settings = GatewaySettings.of(options.kind, opts)
        self._identity = Identity(self._settings.pki)
        self._engine_config = self._root / "etc/salt/master.d" / config.NAME
        self._unit = services.UNITS / f"{self._settings.name}.service"

    def install(self, token: str) -> None:
        options, settings, identity = self._options, self._settings, self._identity
        if options.kind == "ssh":
            self._check_roster()
        versions = Versions(settings.code)
        version = unpack(settings.code, Path(options.archive).read_bytes(), options.sha256)
        enrolment = self._enrol(token)
        changes = [
            enrolment["changed"],
            versions.current != version,
            _write(identity.ca_path, Path(options.ca).read_bytes() if options.ca else None),
            _write(identity.enrolment_path, enrol.record(options.url, enrolment)),
            _write(settings.proxy_path, enrol.as_json(settings.proxy) if settings.proxy else None),
        ]
        if versions.current != version:
            versions.switch(version)
        print(enrol.describe(enrolment["id"], options.url, enrolment), flush=True)
        (self._start_engine if options.kind == "master" else self._start_daemon)(any(changes))

    def uninstall(self) -> None:
        settings = self._settings
        if not settings.code.exists():
            print(f"Nothing changed: there is no {settings.kind} gateway here.")
            return
        if settings.kind == "master":
            disk.remove(self._engine_config)
            self._restart_master()
        elif services.uses_systemd(settings) and self._unit.exists():
            services.systemctl("disable", "--now", self._unit.name)
            disk.remove(self._unit)
            services.systemctl("daemon-reload")
        else:
            wake.nudge(settings.state, wake.RESTART)  # With no service to start it again, this stops it.
        for folder in (settings.pki, settings.state, settings.code):
            shutil.rmtree(folder, ignore_errors=True)
        print("The gateway is removed. To remove it and what it fronts from the tenant too: mother key delete ID")

    def _check_roster(self) -> None:
        from .master_config import read_config
        from .ssh import salt_internals

        hosts = salt_internals.read_roster(read_config(self._root))
        print(f"The roster has {len(hosts)} host{'' if len(hosts) == 1 else 's'}.")

    def _enrol(self, token: str) -> dict[str, Any]:
        options, settings = self._options, self._settings
        before = disk.read_json(self._identity.enrolment_path)
        # Not the host name alone, which the machine's own minion has.
        gateway_id = options.id or (before["id"] if before else f"{socket.gethostname()}-{options.kind}-gateway")
        if before and (gateway_id != before["id"] or (token and enrol.tenant_of(token) != before["tenant"])):
            raise MotherError(
                f"this is the gateway {before['id']} of the tenant {before['tenantName']}, so nothing was changed; "
                f"remove it first, with --gateway {options.kind} --uninstall"
            )
        transport = Transport(options.url, Path(options.ca) if options.ca else None, settings.proxy)
        if not token:
            if options.contact:
                raise MotherError("changing the contact needs a token; add --token")
            return enrol.standing(settings, transport)
        enrol.tenant_of(token)
        csr = Key.ensure(self._identity.key_path).csr()
        body = {
            "token": token,
            "id": gateway_id,
            "csr": csr,
            "gateway": options.kind,
            "contact": options.contact or None,
        }
        return enrol.request(transport, body)

    def _start_engine(self, changed: bool) -> None:
        settings = self._settings
        wanted = {
            "engines": [*config.listed(self._own.get("engines")), {"mother_gateway": {}}],
            "engines_dirs": [
                *config.listed(self._own.get("engines_dirs")),
                str(settings.code / "current/gateway/engines"),
            ],
            "mother_root": str(self._root),
        }
        self._engine_config.parent.mkdir(0o755, parents=True, exist_ok=True)
        before = _settings_in(self._engine_config)
        _write(self._engine_config, config.render(wanted))
        self._hand_to_masters_user()
        if _settings_in(self._engine_config) != before:
            self._restart_master()
        elif changed:
            wake.nudge(settings.state, wake.RESTART)  # The master starts a new engine by itself.
        else:
            print("Nothing changed: it was set up already.")

    def _hand_to_masters_user(self) -> None:
        """The Salt Project's packages run the master as `salt`."""
        disk.make_private(self._settings.state)
        user = self._own.get("user", "root")
        if os.getuid() != 0 or user == "root":
            return
        try:
            account = pwd.getpwnam(user)
        except KeyError:
            raise MotherError(f"the master runs as {user}, and there is no such user; mend `user`") from None
        for path in (self._settings.pki, *self._settings.pki.iterdir(), self._settings.state, self._engine_config):
            os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)

    def _restart_master(self) -> None:
        if services.uses_systemd(self._settings):
            print("Restarting salt-master.", flush=True)
            services.systemctl("try-restart", "salt-master")
        else:
            print("Restart salt-master for this to take effect.")

    def _start_daemon(self, changed: bool) -> None:
        settings = self._settings
        launcher = settings.code / "run"
        command = shlex.join([sys.executable, "-m", f"mother_minion.gateway.{settings.kind}", str(self._root)])
        script = f"#!/bin/sh\ncd -P {shlex.quote(str(settings.code / 'current/lib'))} && exec {command}\n"
        changed |= _write(launcher, script.encode())
        launcher.chmod(0o755)
        if not changed:
            print("Nothing changed: it was set up already.")
        if services.uses_systemd(settings):
            title, ending = ("SSH", _SSH_ENDING) if settings.kind == "ssh" else ("pillar", "")
            services.write_unit(self._unit, _UNIT.format(title=title, launcher=launcher, ending=ending))
            services.systemctl("enable", self._unit.name)
            services.systemctl("restart" if changed else "start", self._unit.name)
        elif changed:
            print(f"Start it, or restart it, with: {shlex.quote(str(launcher))}")


def _settings_in(path: Path) -> list[bytes]:
    """Leaves out comments, as a new wording is no reason to restart a master."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [line for line in lines if not line.startswith(b"#")]


def _write(path: Path, content: bytes | None) -> bool:
    """None removes the file. True if it changed."""
    if content == (path.read_bytes() if path.exists() else None):
        return False
    disk.remove(path) if content is None else disk.write(path, content)
    return True


def main() -> int:
    parser = argparse.ArgumentParser()
    for name in ("root", "url", "archive", "sha256", "ca", "kind", "id", "contact", "uninstall"):
        parser.add_argument(f"--{name}", default="")
    options = parser.parse_args()
    token = sys.stdin.read().strip("\ufeff \t\r\n")
    try:
        installer = Installer(options)
        if options.uninstall:
            installer.uninstall()
        else:
            for parent in ("etc/salt/pki", "opt", "var/lib"):  # Or they would be made private with what is in them.
                Path(options.root, parent).mkdir(parents=True, exist_ok=True)
            installer.install(token)
    except (MotherError, OSError) as error:
        print(f"install.sh: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
