"""What one run reads: a set of releases, pinned at first access, and the pillar that goes with it."""

from __future__ import annotations

import base64
import json
import logging
import time
from typing import Any, Callable, Mapping, TypeVar

from .. import disk, grains
from ..backoff import Backoff
from ..client import client_for
from ..errors import MotherError, Outage, Refusal
from ..link import wake
from ..settings import Settings
from .store import Store
from .tree import Tree

log = logging.getLogger(__name__)

T = TypeVar("T")

#: Seconds for which a job waits out an outage. It has pinned its release, so it may not use another.
JOB_PATIENCE = 120
_HASHES_AT_ONCE = 1000


def last_good(settings: Settings) -> dict[str, Any] | None:
    found = disk.read_json(settings.state / "last-good.json")
    return found if isinstance(found, dict) and found.get("format") == 1 else None


class Run:
    def __init__(
        self, settings: Settings, pin: str | None = None, names_saltenv: Callable[[], bool] = lambda: False
    ) -> None:
        #: Environment to release, for each that the run has read.
        self.releases: dict[str, str] = {}
        #: Set when the run uses the last good pair.
        self.notice: str | None = None
        #: The digest of the grains that this run need not report.
        self.known_grains: str | None = None
        self._settings = settings
        self._store = Store(settings.state)
        self._pin = pin
        self._names_saltenv = names_saltenv
        self._snapshot: dict[str, Any] | None = None
        self._pillars: dict[str | None, dict[str, Any]] = {}
        self._trees: dict[str, Tree] = {}
        self._failures: dict[str, MotherError] = {}
        self._saved = False

    def environments(self) -> list[str]:
        snapshot = self._files()
        return sorted({*snapshot["environments"], *(["base"] if self._resolve("base") else [])})

    def tree(self, saltenv: str) -> Tree | None:
        name = self._resolve(saltenv)
        if name is None:
            return None
        try:
            tree = self._tree(name)
            tree.prefetch()
        except Outage as outage:
            # The pillar in hand belongs to the new release, so the old one may stand in only before any was taken.
            if self._pillars or self.releases or self.notice:
                raise
            self._fall_back(outage)
            return self.tree(saltenv)
        if name not in self.releases:
            self.releases[name] = self._files()["environments"][name]["release"]
            self._save()
        return tree

    def may_have_modules(self) -> bool:
        """Whether any environment has a top-level name such as `_modules` or `_states`."""
        return any(path.startswith("_") for name in self._files()["environments"] for path in self._tree(name).files)

    def prepare_files(self) -> None:
        """Before pillar, for a state run: an outage at any step can then still fall back on the whole pair."""
        self.tree(self._files()["defaultEnvironment"])
        self.releases.clear()

    def pillar(self, pillarenv: str | None = None, reported: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The service's answer: `hash`, `pillar` (still encoded), `nodegroups` and `mother`."""
        if reported is not None and not self.notice:
            self._report(reported)
        if pillarenv not in self._pillars:
            self._files()
        if pillarenv not in self._pillars:
            try:
                self._pillars[pillarenv] = self._once(f"pillar {pillarenv}", lambda: self._ask_pillar(pillarenv))
            except Outage as outage:
                if pillarenv is not None or self.releases or self.notice:
                    raise
                self._fall_back(outage)
            self._save()
        return self._pillars[pillarenv]

    def groups(self) -> list[str]:
        return list((next(iter(self._pillars.values()), None) or self.pillar())["nodegroups"])

    def assume_pillar(self, answer: dict[str, Any]) -> None:
        self._pillars[None] = answer

    def _resolve(self, saltenv: str) -> str | None:
        """Salt says `base` for "no environment was named", so then it stands for the category's default."""
        snapshot = self._files()
        default = snapshot["defaultEnvironment"]
        name = default if saltenv == "base" != default and not self._names_saltenv() else saltenv
        return name if name in snapshot["environments"] else None

    def _files(self) -> dict[str, Any]:
        if self._snapshot is None:
            try:
                self._snapshot = self._once("files", self._ask_files)
            except Outage as outage:
                return self._fall_back(outage)
        return self._snapshot

    def _tree(self, name: str) -> Tree:
        if name not in self._trees:
            manifest = self._store.manifest(self._files()["environments"][name]["hash"])
            self._trees[name] = Tree(self._store, manifest, self._fetch)
        return self._trees[name]

    def _ask_files(self) -> dict[str, Any]:
        client = client_for(self._settings)
        body = {"have": self._store.recent_manifests(), **({"pin": self._pin} if self._pin else {})}
        answer = client.call("POST", "files", body)
        for environment in answer["environments"].values():
            manifest, url = environment.pop("manifest", None), environment.pop("url", None)
            if url:
                manifest = json.loads(b"".join(client.transport.download(url)))
            if manifest:
                self._store.add_manifest(environment["hash"], manifest)
        return answer

    def _ask_pillar(self, pillarenv: str | None) -> dict[str, Any]:
        if self.notice:
            raise Outage(f"Mother is out of reach, and no pillar of the environment {pillarenv} is kept here")
        kept = (last_good(self._settings) or {}).get("pillar", {})
        body = {"pin": self._files()["pin"], "pillarenv": pillarenv, "have": kept.get("hash")}
        answer = client_for(self._settings).call("POST", "pillar", {k: v for k, v in body.items() if v is not None})
        if "pillar" not in answer:
            answer["pillar"] = kept["pillar"]
        if grains.note_assigned(self._settings, answer["mother"]):
            wake.nudge(self._settings.state, wake.REFRESH)
        return answer

    def _report(self, reported: Mapping[str, Any]) -> None:
        """Pillar is compiled from the grains that the service has, so changed ones go first."""
        digest = grains.digest(reported)
        if digest != self.known_grains:
            self.known_grains = digest
            try:
                if grains.report(self._settings, reported):
                    self._pillars.clear()
                    self._failures.clear()
            except MotherError as error:
                # If this is an outage or a revoked key, asking for the pillar will say so.
                log.info("Grains were not reported: %s", error)

    def _fetch(self, hashes: list[str]) -> None:
        if self.notice:
            raise Outage("Mother is out of reach, and this file of the last good release was never fetched")
        while hashes:
            got = self._once("blobs", lambda: self._ask_blobs(hashes[:_HASHES_AT_ONCE]))  # noqa: B023
            hashes = [sha256 for sha256 in hashes if sha256 not in got]

    def _ask_blobs(self, hashes: list[str]) -> set[str]:
        client = client_for(self._settings)
        blobs = client.call("POST", "blobs", {"pin": self._files()["pin"], "hashes": hashes})["blobs"]
        if not any(sha256 in blobs for sha256 in hashes):
            raise MotherError(f"Mother did not send the file {hashes[0]}; push the release again")
        for sha256, blob in blobs.items():
            chunks = client.transport.download(blob["url"]) if "url" in blob else [base64.b64decode(blob["data"])]
            self._store.add_blob(sha256, chunks)
        return set(blobs)

    def _once(self, what: str, ask: Callable[[], T]) -> T:
        """Remembers a failure, as Salt asks many times in a run and each could take a whole timeout."""
        backoff, deadline = Backoff(0.5, 10), time.monotonic() + (JOB_PATIENCE if self._pin else 0)
        while what not in self._failures:
            try:
                return ask()
            except Outage as outage:
                if time.monotonic() < deadline:
                    time.sleep(max(backoff.next(), outage.retry_after))
                else:
                    self._failures[what] = outage
            except Refusal as refusal:
                if refusal.revoked:
                    # Or cutting the network would bring a revoked minion's pillar back.
                    disk.remove(self._settings.state / "last-good.json")
                self._failures[what] = refusal
        raise self._failures[what]

    def _fall_back(self, outage: Outage) -> dict[str, Any]:
        kept = None if self._pin else last_good(self._settings)
        if kept is None:
            raise outage
        snapshot: dict[str, Any] = kept["files"]
        self._snapshot, self._pillars, self._trees = snapshot, {None: kept["pillar"]}, {}
        release = snapshot["environments"].get(snapshot["defaultEnvironment"], {}).get("release", "(none)")
        self.notice = f"Using the last good release {release} and its pillar, from {kept['at']}: {outage}"
        log.warning("%s", self.notice)
        return snapshot

    def _save(self) -> None:
        """Keeps the pair once the pillar and the default environment's small files are all here."""
        if self._saved or self.notice or self._snapshot is None or None not in self._pillars:
            return
        default = self._snapshot["defaultEnvironment"]
        if default in self._snapshot["environments"] and self._tree(default).lacking():
            return
        self._saved = True
        pair = {"files": {**self._snapshot, "pin": None}, "pillar": self._pillars[None]}
        kept = last_good(self._settings) or {}
        if any(kept.get(part) != value for part, value in pair.items()) and self._is_current():
            at = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
            disk.write_json(self._settings.state / "last-good.json", {"format": 1, "at": at, **pair})

    def _is_current(self) -> bool:
        """A job may pin a release that is only being tried, and a schedule must never fall back on that one."""
        if not self._pin:
            return True
        try:
            now = client_for(self._settings).call("POST", "files", {"have": self._store.recent_manifests()})
        except MotherError:
            return False
        pinned = self._files()["environments"]
        return all(now["environments"].get(name, {}).get("release") == pinned[name]["release"] for name in pinned)
