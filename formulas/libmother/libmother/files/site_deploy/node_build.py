"""Makes a Node.js app's version ready to start: its packages, its build step and its migration step."""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import signal
import subprocess
import tempfile

from .site import DeployError, run
from .versions import Version

STEP_MINUTES = 15
LOG_BYTES = 1 << 16
QUIETLY = ["--no-audit", "--no-fund", "--no-update-notifier", "--prefer-offline"]


def build(version: Version, variables: dict[str, str]) -> None:
    site, folder = version.site, version.folder
    locked = (folder / "package-lock.json").exists()
    if not locked and _has_dependencies(version):
        raise DeployError(
            "it has dependencies but no package-lock.json; run npm install in its folder, and push again."
        )
    needs_tools = locked and bool(site.build or site.migrate)
    steps = {
        "installing its packages": locked and ["npm", "ci", "--include=dev" if needs_tools else "--omit=dev", *QUIETLY],
        "its build step": site.build,
        "its migration step": site.migrate,
        "removing its development packages": needs_tools and ["npm", "prune", "--omit=dev", *QUIETLY],
        # Not as root, whose chmod would follow a link that a package's process swaps in at the right moment.
        "setting its files' modes": ["/bin/chmod", "-R", "g+rX,go-w", "."],
    }
    run("chown", "-hR", f"{site.user}:", str(folder))
    for title, command in steps.items():
        if isinstance(command, list) and command:
            _run_step(version, title, command, variables)
    run("chown", "-hR", f"root:{site.user}", str(folder))


def _has_dependencies(version: Version) -> bool:
    manifest = version.folder / "package.json"
    try:
        return manifest.exists() and bool(json.loads(manifest.read_bytes()).get("dependencies"))
    except ValueError as error:
        raise DeployError(f"its package.json is not valid JSON: {error}.") from error


def _run_step(version: Version, title: str, command: list[str], variables: dict[str, str]) -> None:
    account = pwd.getpwnam(version.site.user)
    identity = {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
    # The minion's way to the registry is passed on, and none of its other variables.
    network = {
        name: value
        for name, value in os.environ.items()
        if name.lower().endswith("_proxy") or name.lower().startswith(("npm_config_", "node_extra_ca_certs"))
    }
    with tempfile.TemporaryFile() as log:
        step = subprocess.Popen(
            ["/usr/bin/env", *command],
            cwd=version.folder,
            env={**network, **identity, **variables},
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=os.getgrouplist(account.pw_name, account.pw_gid),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = step.wait(STEP_MINUTES * 60)
            fault = f"ended with status {status}" if status else None
        except subprocess.TimeoutExpired:
            fault = f"took over {STEP_MINUTES} minutes"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(step.pid, signal.SIGKILL)
        if fault:
            if log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES)):
                # The first line is cut, perhaps in the middle of a secret.
                log.readline()
            raise DeployError(f"{title} {fault}.", log.read().decode(errors="replace"))
