"""What one run reads: a set of releases, pinned at first access, and the pillar that goes with it."""

from __future__ import annotations

import base64
import contextlib
import json
import logging
from typing import Any, Callable, Mapping, TypeVar

from .. import grains
from ..backoff import patiently
from ..client import client_for
from ..errors import MotherError, NoRoom, Outage, Refusal
from ..link import wake
from ..settings import Settings
from . import placement
from .last_good import last_good, save_last_good
from .store import Store
from .tree import Tree

log = logging.getLogger(__name__)

T = TypeVar("T")

#: Seconds for which a job waits out an outage. It has pinned its release, so it may not use another.
JOB_PATIENCE = 120
#: The same for any other run, before it turns to the last good pair.
PATIENCE = 15
#: The same for a state run that has no such pair, as at a first boot.
FIRST_PATIENCE = 60
_HASHES_AT_ONCE = 1000


class Run:
    def __init__(
        self,
        settings: Settings,
        pin: str | None = None,
        names_saltenv: Callable[[], bool] = lambda: False,
        patience: float | None = None,
    ) -> None:
        """`patience` is in seconds. With 0, the first failure is an outage."""
        #: Environment to release, for each that the run has read.
        self.releases: dict[str, str] = {}
        #: Set when the run uses the last good pair.
        self.notice: str | None = None
        #: Why a file could not be served. Salt goes on after that in places, as when it syncs modules.
        self.unserved: str | None = None
        #: The digest of the grains that this run need not report.
        self.known_grains: str | None = None
        #: The placement of the pillar that the process held when the run began.
        self.began_under = placement.noted(settings.state)
        self._settings = settings
        self._store = Store(settings.state)
        self._pin = pin
        self._names_saltenv = names_saltenv
        self._patience = patience if patience is not None else JOB_PATIENCE if pin else PATIENCE
        self._snapshot: dict[str, Any] | None = None
        self._pillars: dict[str | None, dict[str, Any]] = {}
        self._by_saltenv: dict[str, dict[str, Any]] = {}
        self._trees: dict[str, Tree] = {}
        self._failures: dict[str, MotherError] = {}
        self._saved = False

    @property
    def made_under(self) -> str | None:
        """The placement whose secrets the run's return and events may hold."""
        return self._snapshot.get("placement") if self._snapshot and self._pillars else self.began_under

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

    def carried_settings(self, saltenv: str) -> dict[str, Any] | None:
        """The master's settings in an environment's release. None if there is no such release to read."""
        name = self._resolve(saltenv)
        return None if name is None else self._tree(name).settings

    def merges_environments(self) -> bool:
        return bool(self._files().get("mergeEnvironments"))

    def manifests(self) -> list[str]:
        """The hashes of the manifests of all that this run may read."""
        return [environment["hash"] for environment in self._files()["environments"].values()]

    def prepare_files(self) -> None:
        """Before pillar, for a state run: an outage at any step can then still fall back on the whole pair."""
        if self._patience and last_good(self._settings) is None:
            self._patience = max(self._patience, FIRST_PATIENCE)
        self.tree(self._files()["defaultEnvironment"])
        self.releases.clear()

    def pillar(self, pillarenv: str | None = None, reported: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The service's answer: `hash`, `pillar` (still encoded), `nodegroups` and `mother`."""
        try:
            if reported is not None and not self.notice:
                self._report(reported)
            return self._pillars.get(pillarenv) or self._take_pillar(pillarenv)
        except Outage as outage:
            if self.releases or self.notice or not self._is_own(pillarenv):
                raise
            self._fall_back(outage)
            return self._pillars[self._settings.pillarenv]

    def pillar_for(self, opts: Mapping[str, Any], reported: Mapping[str, Any]) -> dict[str, Any]:
        """The answer for these options. Few releases go by `saltenv`, so only for those is the service asked again."""
        answer = self.pillar(opts.get("pillarenv"), reported)
        saltenv = str(opts.get("saltenv") or "")
        if opts.get("pillarenv") or not answer.get("followsSaltenv") or saltenv in ("", self._settings.saltenv):
            return answer
        if saltenv not in self._by_saltenv:
            if self.notice:
                raise Outage(f"Mother is out of reach, and no pillar for the saltenv {saltenv} is kept here")
            self._by_saltenv[saltenv] = self._once(f"saltenv {saltenv}", lambda: self._ask_pillar(None, saltenv))
        return self._by_saltenv[saltenv]

    def assume_pillar(self, answer: dict[str, Any]) -> None:
        """Takes this as the pillar of the configured `pillarenv`."""
        self._pillars[self._settings.pillarenv] = answer

    def _take_pillar(self, pillarenv: str | None) -> dict[str, Any]:
        self._files()
        key = self._settings.pillarenv if self._is_own(pillarenv) else pillarenv
        if key not in self._pillars:
            if self.notice:
                raise Outage(f"Mother is out of reach, and no pillar of the environment {key} is kept here")
            self._pillars[key] = self._once(f"pillar {key}", lambda: self._ask_pillar(key, self._settings.saltenv))
            self._save()
        return self._pillars[key]

    def _is_own(self, pillarenv: str | None) -> bool:
        """Whether it comes to the configured `pillarenv`. Naming none is naming the default, unless all are merged."""
        snapshot = self._snapshot or {}
        default = None if snapshot.get("mergeEnvironments") else snapshot.get("defaultEnvironment")
        return (pillarenv or default) == (self._settings.pillarenv or default)

    def _resolve(self, saltenv: str) -> str | None:
        """Salt says `base` for "no environment was named", so then it stands for the category's default."""
        snapshot = self._files()
        default = snapshot["defaultEnvironment"]
        name = default if saltenv == "base" != default and not self._names_saltenv() else saltenv
        return name if name in snapshot["environments"] else None

    def _files(self) -> dict[str, Any]:
        if self._snapshot is None:
            try:
                self._snapshot = self._once("files", lambda: self._ask_files(self._pin))
            except Outage as outage:
                return self._fall_back(outage)
        return self._snapshot

    def _tree(self, name: str) -> Tree:
        if name not in self._trees:
            self._trees[name] = Tree(self._store, self._manifest(name), self._fetch)
        return self._trees[name]

    def _manifest(self, name: str) -> dict[str, Any]:
        sha256 = self._files()["environments"][name]["hash"]
        manifest = self._store.manifest(sha256)
        if manifest is None and not self.notice:
            self._once("manifests", lambda: self._ask_files(self._files()["pin"]))
            manifest = self._store.manifest(sha256)
        if manifest is None:
            raise MotherError(f"the cached manifest of {name} is missing or damaged; run this with Mother in reach")
        return manifest

    def _files_request(self) -> dict[str, Any]:
        return {"have": self._store.recent_manifests(), "features": ["merge", "settings"]}

    def _ask_files(self, pin: str | None) -> dict[str, Any]:
        client = client_for(self._settings)
        answer = client.call("POST", "files", {**self._files_request(), **({"pin": pin} if pin else {})})
        placement.note(self._settings.state, answer.get("placement"))
        for environment in answer["environments"].values():
            manifest, url = environment.pop("manifest", None), environment.pop("url", None)
            if url:
                manifest = json.loads(b"".join(client.transport.download(url)))
            if manifest:
                self._store.add_manifest(environment["hash"], manifest)
        return answer

    def _ask_pillar(self, pillarenv: str | None, saltenv: str | None) -> dict[str, Any]:
        pair = last_good(self._settings) or {}
        kept = pair["pillar"] if "sha256" in pair else {}  # One with no checksum may be damaged.
        body = {"pin": self._files()["pin"], "pillarenv": pillarenv, "saltenv": saltenv, "have": kept.get("hash")}
        answer = client_for(self._settings).call("POST", "pillar", {k: v for k, v in body.items() if v is not None})
        if "pillar" not in answer:
            answer["pillar"] = kept["pillar"]
        with contextlib.suppress(NoRoom):
            if grains.note_assigned(self._settings, answer["mother"]):
                wake.nudge(self._settings.state, wake.REFRESH)
        return answer

    def _report(self, reported: Mapping[str, Any]) -> None:
        """Pillar is compiled from the grains that the service has, so changed ones go first."""
        digest = grains.digest(reported)
        if digest == self.known_grains:
            return
        try:
            changed = self._once(f"grains {digest}", lambda: grains.report(self._settings, reported))
        except NoRoom:
            changed = True  # The service has them, and only the note of that is missing.
        self.known_grains = digest
        if changed:
            self._pillars.clear()
            self._by_saltenv.clear()
            self._failures.clear()
            self._saved = False

    def _fetch(self, hashes: list[str]) -> None:
        if self.notice:
            raise Outage(
                "Mother is out of reach, and this file of the last good release was never fetched or is damaged"
            )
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
        if what not in self._failures:
            try:
                return patiently(ask, self._patience)
            except (Outage, Refusal) as error:
                placement.note_failure(self._settings.state, error)
                self._failures[what] = error
        raise self._failures[what]

    def _fall_back(self, outage: Outage) -> dict[str, Any]:
        kept = None if self._pin else last_good(self._settings)
        if kept is None:
            raise outage
        snapshot: dict[str, Any] = kept["files"]
        self._snapshot, self._pillars, self._trees = snapshot, {self._settings.pillarenv: kept["pillar"]}, {}
        release = snapshot["environments"].get(snapshot["defaultEnvironment"], {}).get("release", "(none)")
        self.notice = f"Using the last good release {release} and its pillar, from {kept['at']}: {outage}"
        log.warning("%s", self.notice)
        return snapshot

    def _save(self) -> None:
        """Keeps the pair once the pillar and the default environment's small files are all here."""
        pillar = self._pillars.get(self._settings.pillarenv)
        if self._saved or self.notice or self._snapshot is None or pillar is None:
            return
        default = self._snapshot["defaultEnvironment"]
        if default in self._snapshot["environments"] and self._tree(default).lacking():
            return
        self._saved = True
        pair = {"files": {**self._snapshot, "pin": None}, "pillar": pillar}
        kept = last_good(self._settings) or {}
        changed = "sha256" not in kept or any(kept[part] != value for part, value in pair.items())
        if changed and self._is_current():
            carried = any("settings" in (self._store.manifest(sha256) or {}) for sha256 in self.manifests())
            save_last_good(self._settings, pair, carried or self.merges_environments())

    def _is_current(self) -> bool:
        """A job may pin a release that is only being tried, and a schedule must never fall back on that one."""
        if not self._pin:
            return True
        try:
            now = client_for(self._settings).call("POST", "files", self._files_request())
        except MotherError:
            return False
        pinned = self._files()["environments"]
        return all(now["environments"].get(name, {}).get("release") == pinned[name]["release"] for name in pinned)
