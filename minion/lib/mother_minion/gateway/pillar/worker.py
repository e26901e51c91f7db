"""A process that compiles pillar. It reads one order a line, and answers each with a line."""

from __future__ import annotations

import copy
import functools
import json
import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import salt.config

from ... import disk, values
from ...backoff import patiently
from ...client import client_for
from ...content import current as content
from ...content.run import Run
from ...errors import MotherError
from ..master_config import read_config
from ..settings import GatewaySettings, ScratchSettings
from . import current, fleet, sources
from .options import options_for
from .salt_internals import Complaints, compile_pillar

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OrderSettings(ScratchSettings):
    """Calls are for one compile."""

    order: str = ""

    @property
    def routes(self) -> str:
        return f"gateway/compiles/{self.order}/"


def answer(gateway: GatewaySettings, own: dict[str, Any], scratch: Path, order: dict[str, Any]) -> dict[str, Any]:
    settings = OrderSettings(**vars(gateway), order=order["id"], scratch=scratch)
    client_for.cache_clear()
    client = functools.partial(client_for, settings)
    compile_ = current.begin(current.Compile(order, values.decode(order["grains"]), client))
    run = content.begin(Run(settings, order["pin"], patience=current.PATIENCE))
    pillar = None
    try:
        fetch = functools.partial(sources.fetched, gateway.state, client)
        try:
            trees = {
                tree["environment"]: patiently(
                    functools.partial(fetch, tree["environment"], tree["hash"]), current.PATIENCE
                )
                for tree in order["trees"]
            }
            opts = options_for(copy.deepcopy(own), order, trees, scratch)
        except MotherError as error:
            compile_.refuse(str(error))
        pillar = values.encode(compile_pillar(opts, order["saltenv"]))
        if not all(tree.is_intact() for tree in trees.values()):
            compile_.refuse("the gateway was moved or restarted during the compile; run this again")
    except Exception:
        log.exception("The compile failed")
        compile_.faults.append("the compile failed; see the gateway's log")
    faults = [*compile_.faults, *([run.unserved] if run.unserved else [])]
    if faults:
        return {"error": " ".join(faults[0].split())[:1000]}
    return {"pillar": pillar, "readGroups": compile_.read_groups}


def main(kind: str, root: Path, conf_file: str, scratch: Path) -> None:
    os.umask(0o077)
    # What users' code prints or reads must not meet the orders and answers.
    orders, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    own = read_config(root) if kind == "pillar" else salt.config.master_config(conf_file)
    gateway = GatewaySettings.of(kind, {**own, "mother_root": root})
    disk.make_private(scratch / "cache")
    for name in ("blobs", "manifests"):
        disk.make_private(gateway.state / name)
        (scratch / name).symlink_to(gateway.state / name)
    complaints = Complaints()
    complaints.tolerated = own.get("mother_tolerate_errors_of") or []
    logging.root.handlers[:] = [complaints]
    logging.root.setLevel(logging.ERROR)
    fleet.install()

    for line in orders:
        outcome = answer(gateway, own, scratch, json.loads(line))
        print(json.dumps({**outcome, "log": complaints.messages}), file=answers, flush=True)
        complaints.messages = []


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))
