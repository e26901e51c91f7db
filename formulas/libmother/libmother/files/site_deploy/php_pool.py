"""A PHP site's pool, which holds its variables. Salt writes the wanted one aside, and a deploy puts it in place."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

from .site import DeployError, Site, read, run, write

# The trial of a deploy that was killed ends by itself.
TRIAL_SECONDS = 300


class Pool:
    def __init__(self, site: Site) -> None:
        self.socket = f"/run/php/{site.id}.sock"
        self.file = Path(f"/etc/php/{site.php_version}/fpm/pool.d/{site.id}.conf")
        self.program = f"/usr/sbin/php-fpm{site.php_version}"
        self.unit = f"php{site.php_version}-fpm"
        self.wanted = read(site.private / "pool.conf")

    def is_in_place(self) -> bool:
        return read(self.file) == self.wanted

    @contextlib.contextmanager
    def trial(self) -> Iterator[str]:
        """Runs the wanted pool in a PHP-FPM of its own, which no visitor reaches, and gives its socket."""
        with tempfile.TemporaryDirectory(dir="/run", prefix="site-deploy-") as folder:
            socket, config = f"{folder}/socket", f"{folder}/fpm.conf"
            pool = self.wanted.replace(f"listen = {self.socket}", f"listen = {socket}", 1)
            write(Path(config), f"[global]\nerror_log = {folder}/log\n{pool}")
            run(self.program, "--test", "--fpm-config", config)
            command = ["/usr/bin/timeout", str(TRIAL_SECONDS), self.program, "--nodaemonize", "--fpm-config", config]
            quiet = subprocess.DEVNULL
            with subprocess.Popen(command, cwd="/", env={}, stdin=quiet, stdout=quiet, stderr=quiet) as server:
                try:
                    yield socket
                finally:
                    server.terminate()

    def put_in_place(self) -> None:
        former = read(self.file)
        write(self.file, self.wanted)
        try:
            run(self.program, "--test")
            run("systemctl", "reload", self.unit)
        except DeployError:
            # The next run must not take the pool for loaded.
            write(self.file, former)
            raise
