"""This minion's place in Mother."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

from salt.exceptions import CommandExecutionError

if TYPE_CHECKING:
    from mother_minion.settings import Settings

_LIB = str(Path(__file__).parents[2] / "lib")
if _LIB not in sys.path:
    sys.path.insert(0, _LIB)

__opts__: Any
__context__: Any


@contextlib.contextmanager
def _settings() -> Iterator[Settings]:
    from mother_minion.errors import MotherError
    from mother_minion.settings import Settings

    try:
        yield Settings.from_opts(__opts__)
    except MotherError as error:
        raise CommandExecutionError(str(error)) from None


def whoami() -> dict[str, Any]:
    """
    Ask the service what this minion is: its tenant, category, labels, nodegroups and environments.

    CLI Example:

    .. code-block:: bash

        salt-call mother.whoami
    """
    with _settings() as settings:
        from mother_minion import VERSION
        from mother_minion.client import client_for

        client = client_for(settings)
        answer = {name: value for name, value in client.call("GET", "self").items() if name != "broker"}
        local = {"url": client.transport.url, "fingerprint": client.identity.key().fingerprint, "extension": VERSION}
        return {**answer, **local}


def checks(*names: str, wait: float = 0) -> dict[str, Any]:
    """
    Run the checks that the last highstate declared, or only those named. The retcode is 1 unless all pass.

    wait
        Try again for up to this many seconds, for a service that is just starting.

    CLI Example:

    .. code-block:: bash

        mother run 'web*' mother.checks wait=60
    """
    with _settings() as settings:
        from mother_minion.checks.running import run_now
        from mother_minion.hooks.enrolled import has_tenant

        if not has_tenant(__opts__):
            raise CommandExecutionError("checks run only on a tenant's minion; run install.sh with a token")
        found = run_now(settings.state, [str(name) for name in names], wait)
        __context__["retcode"] = 0 if found["ok"] else 1
        return found


def rotate_key() -> dict[str, str]:
    """
    Replace this minion's key with a new one. It is safe to interrupt and to repeat.

    CLI Example:

    .. code-block:: bash

        mother run '*' mother.rotate_key
    """
    with _settings() as settings:
        from mother_minion.client import client_for
        from mother_minion.link import wake

        fingerprint = client_for(settings).rotate_key()
        wake.nudge(settings.state, wake.SYNC)  # The doorbell needs the new key's certificate.
        return {"fingerprint": fingerprint}


def upgrade(sha256: str | None = None, test: bool = False) -> dict[str, Any]:
    """
    Install the extension that the service now offers, and go back to this one if it does not start.

    sha256
        Refuse an archive with any other checksum.

    CLI Example:

    .. code-block:: bash

        mother run -b 10% '*' mother.upgrade
    """
    with _settings() as settings:
        from mother_minion.install.upgrade import upgrade as install_offered

        return install_offered(settings, None if sha256 is None else str(sha256), test)
