"""Usage: site-deploy run|check ID. `check` changes nothing, and exits 0 if the wanted version serves and answers."""

from __future__ import annotations

import fcntl
import os
import sys

from . import versions
from .node import NodeApp
from .php import PhpSite
from .site import DeployError, Site
from .static import StaticSite

KINDS: dict[str, type[StaticSite] | type[NodeApp]] = {"static": StaticSite, "php": PhpSite, "node": NodeApp}


def deploy(site: Site, kind: StaticSite | NodeApp) -> str:
    wanted = versions.fingerprint(site, kind.inputs())
    kept = versions.find(site, wanted)
    if kept and versions.is_serving(kept) and kind.is_answering(kept):
        return f"Version {kept.name} of {site.id} serves already."
    former = versions.linked(site)
    version = kept or versions.Version(site, versions.new_name())
    try:
        if not kept:
            versions.copy_code(version)
            kind.build(version)
            versions.record(version, wanted)
        kind.take_over(version, is_new=not kept)
    except BaseException:
        if not kept and not kind.uses(version):
            versions.remove(version)
        raise
    versions.prune(site, {version.name, former})
    return f"Version {version.name} of {site.id} serves."


def main(action: str, site_id: str) -> int:
    os.umask(0o022)
    site = Site.load(site_id)
    kind = KINDS[site.kind](site)
    with (site.private / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if action == "check":
                kept = versions.find(site, versions.fingerprint(site, kind.inputs()))
                return 0 if kept and versions.is_serving(kept) and kind.is_answering(kept) else 1
            print(deploy(site, kind))
            return 0
        except DeployError as error:
            print(error.explain(site), file=sys.stderr)
            return 1
