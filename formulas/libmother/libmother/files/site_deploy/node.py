"""A Node.js app. Between deploys there is one unit, on the app's own port.

    trial unit, spare port          | new: starts, answers | new: serves           | stops
    the app's unit and port   old   | old: serves          | new: starts, answers  | new: serves

The trial unit, and the detour that sends nginx to it, are under /run, so a reboot ends both.
"""

from __future__ import annotations

import os
import re
import socket
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

from . import answers, nginx, node_build, versions
from .site import DeployError, Site, read, run, write
from .versions import Version

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class NodeApp:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.unit = Path(f"/etc/systemd/system/{site.id}.service")
        self.trial = Path(f"/run/systemd/system/{site.id}.trial.service")
        self.detour = Path(f"/run/site-deploy/{site.id}/detour.nginx")
        self.route = site.private / "port.nginx"
        # While this copy of the unit exists, the unit itself is unproven. It is empty if there was none.
        self.former = site.private / "former.service"
        path = site.variables.get("PATH", PATH)
        self.variables = {
            **site.variables,
            "PATH": f"{os.path.realpath(site.runtime)}/bin:{path}" if site.runtime else path,
        }

    def inputs(self) -> object:
        node = subprocess.run(
            ["/usr/bin/env", "node", "--version"],
            env={"PATH": self.variables["PATH"]},
            capture_output=True,
            check=False,
        )
        return [node.stdout.decode(), self.variables, self.site.build, self.site.migrate, self.site.port]

    def build(self, version: Version) -> None:
        if self.site.copied:
            node_build.build(version, self.variables)
        escaped = {name: re.sub(r'([\\"$`])', r"\\\1", value) for name, value in self.variables.items()}
        write(version.file("env"), "".join(f'{name}="{value}"\n' for name, value in escaped.items()))

    def uses(self, version: Version) -> bool:
        return version.name in read(self.unit) + read(self.trial)

    def is_answering(self, version: Version) -> bool:
        return (
            read(self.unit) == self._unit_text(version)
            and not any(file.exists() for file in (self.former, self.detour, self.trial))
            and _property(self.unit, "UnitFileState") == "enabled"
            and _property(self.unit, "ActiveState") == "active"
            and not answers.fault(self.site, self._asker(self.site.port))
        )

    def take_over(self, version: Version, is_new: bool) -> None:
        # A deploy that was killed is undone first.
        self._settle()
        try:
            had_page = is_new and answers.has_page(self._asker(self._serving_port()))
            if self.site.side_by_side and _property(self.unit, "ActiveState") == "active":
                self._serve_from_trial(version, had_page)
            self._serve_from_unit(version, had_page)
        finally:
            self._settle()
        # The formula's first release kept the variables, and a note of the installed packages, in these.
        Path(f"/etc/node-app/{self.site.name}.env").unlink(missing_ok=True)
        Path(f"/srv/node-app/.{self.site.name}.installed").unlink(missing_ok=True)

    def _serve_from_trial(self, version: Version, had_page: bool) -> None:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        port_file = self.detour.with_name("port.env")
        write(port_file, f"PORT={port}\n")
        changes = f"EnvironmentFile={port_file}\nSyslogIdentifier={self.trial.stem}\nRestart=no\n"
        write(self.trial, self._unit_text(version) + changes, 0o644)
        # What an administrator has added to the app's unit holds for the trial too.
        run("ln", "-sfT", f"{self.unit}.d", f"{self.trial}.d")
        self._start(self.trial, port, had_page)
        write(self.detour, f"set $app_port {port};\n")
        nginx.reload_and_drain()

    def _serve_from_unit(self, version: Version, had_page: bool) -> None:
        write(self.former, read(self.unit))
        if self.unit.exists():
            run("systemctl", "stop", self.unit.name)
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.site.port)) == 0:
                raise DeployError(f"another program listens on port {self.site.port}; change {self.site.where}:port.")
        write(self.unit, self._unit_text(version), 0o644)
        self._start(self.unit, self.site.port, had_page)
        run("systemctl", "enable", "--quiet", self.unit.name)
        versions.link(version)
        write(self.route, f"set $app_port {self.site.port};\n")
        # With a detour, even an empty one, settling reloads nginx.
        write(self.detour, read(self.detour))
        self.former.unlink()

    def _settle(self) -> None:
        """Leaves the last proven unit serving, and no trial."""
        if read(self.former):
            write(self.unit, read(self.former), 0o644)
            run("systemctl", "daemon-reload")
            run("systemctl", "restart", self.unit.name)
            answers.await_answers(self.site, self._asker(self._serving_port()), had_page=False)
        elif self.former.exists() and self.unit.exists():
            run("systemctl", "disable", "--quiet", "--now", self.unit.name)
            self.unit.unlink()
        self.former.unlink(missing_ok=True)
        if self.detour.exists():
            write(self.detour, "")
            nginx.reload_and_drain()
            self.detour.unlink()
        if self.trial.exists():
            run("systemctl", "stop", self.trial.name)
            if _property(self.trial, "ActiveState") == "failed":
                run("systemctl", "reset-failed", self.trial.name)
            self.trial.unlink()
            run("systemctl", "daemon-reload")

    def _start(self, unit: Path, port: int, had_page: bool) -> None:
        since = f"--since=@{time.time():.6f}"
        run("systemctl", "daemon-reload")
        run("systemctl", "start", unit.name)
        pid = _property(unit, "MainPID")
        fault = answers.await_answers(
            self.site, self._asker(port), had_page, lambda: pid == "0" or _property(unit, "MainPID") != pid
        )
        if not fault:
            return
        run("journalctl", "--sync")
        log = run("journalctl", "--quiet", "--all", "--output=cat", "--lines=200", f"--identifier={unit.stem}", since)
        advice = ""
        if unit == self.trial and "EADDRINUSE" in log:
            advice = f" Listen on the port in the variable PORT, or set {self.site.where}:side_by_side to false."
        raise DeployError(f"the new version {fault}.{advice}", log)

    def _unit_text(self, version: Version) -> str:
        own = f"\n[Service]\nWorkingDirectory={version.folder}\nEnvironmentFile={version.file('env')}\n"
        return read(self.site.private / "unit") + own

    def _serving_port(self) -> int:
        found = re.search(r"\d+", read(self.route))
        return int(found[0]) if found else self.site.port

    def _asker(self, port: int) -> answers.Ask:
        def ask() -> int:
            connection = HTTPConnection("127.0.0.1", port, timeout=answers.REQUEST_SECONDS)
            forwarded = {"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": self.site.scheme}
            headers = {"Host": self.site.host, "Accept": "*/*", "User-Agent": "site-deploy", **forwarded}
            try:
                connection.request("GET", self.site.health_path or "/", headers=headers)
                return connection.getresponse().status
            finally:
                connection.close()

        return ask


def _property(unit: Path, name: str) -> str:
    return run("systemctl", "show", "--value", f"--property={name}", unit.name).strip()
