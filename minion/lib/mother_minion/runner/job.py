"""One job, in a process of its own."""

from __future__ import annotations

import contextlib
import logging
import time
import traceback
from dataclasses import dataclass
from typing import Any

from .. import disk, grains, values
from ..content import current
from ..content.run import Run, last_good
from ..errors import MotherError
from ..link.journal import Job, Journal, Result, failure
from ..settings import Settings
from . import functions
from .warm import Warm, mark_stale

log = logging.getLogger(__name__)

_PILLAR_FAILURE = 5
_SYNCING = ("state.apply", "state.highstate")
_BLACKOUT = (
    "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume operations. "
    "Only saltutil.refresh_pillar allowed in blackout mode."
)


@dataclass
class Call:
    fun: str
    args: list[Any]
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, fun: str, arguments: list[Any], keywords: dict[str, Any]) -> Call:
        call = cls(fun, [], {})
        for argument in arguments:
            if isinstance(argument, dict) and argument.get("__kwarg__") is True:
                call.kwargs.update({key: value for key, value in argument.items() if key != "__kwarg__"})
            else:
                call.args.append(argument)
        call.kwargs.update(keywords)
        if functions.is_state(fun) and "queue" in call.kwargs:
            call.kwargs["queue"] = False  # It has had its turn here.
        return call

    @property
    def salt_arg(self) -> list[Any]:
        return [*self.args, *([{**self.kwargs, "__kwarg__": True}] if self.kwargs else [])]


def calls_of(job: Job) -> list[Call]:
    arguments = values.decode(job.get("arg") or [])
    if isinstance(job["fun"], str):
        return [Call.of(job["fun"], arguments, values.decode(job.get("kwarg") or {}))]
    return [Call.of(fun, arguments[at] if at < len(arguments) else [], {}) for at, fun in enumerate(job["fun"])]


def is_ordered(job: Job) -> bool:
    try:
        return any(functions.is_ordered(call.fun, call.kwargs) for call in calls_of(job))
    except Exception:
        return False  # Its own process will fail in the same way, and say why.


def perform(settings: Settings, journal: Journal, warm: Warm, job: Job) -> None:
    with journal.starting(job) as fresh, contextlib.ExitStack() as turn:
        if not fresh:
            return
        try:
            if is_ordered(job):
                # The queue orders this engine's jobs. This waits for an earlier engine's, `salt-call` and schedules.
                turn.enter_context(disk.locked(settings.state / "ordered.lock"))
                while warm.minion.state_is_running():
                    time.sleep(0.2)
            result = _Performance(settings, warm, job).result()
        except MotherError as error:
            result = failure(f"ERROR: {error}")
        except Exception:
            result = failure(f"The minion function caused an exception: {traceback.format_exc()}")
        journal.finish(job, result)


class _Performance:
    def __init__(self, settings: Settings, warm: Warm, job: Job) -> None:
        self._settings = settings
        self._warm = warm
        self._minion = warm.minion
        self._job = job
        self._calls = calls_of(job)
        named = bool(self._minion.opts.get("saltenv")) or current.names_saltenv(call.kwargs for call in self._calls)
        self._run = current.begin(Run(settings, job.get("pin"), lambda: named))
        self._run.known_grains = warm.grains_digest
        self._newer_pillar: dict[str, Any] | None = None

    def result(self) -> Result:
        results = [self._call(call) for call in self._calls]
        if any(
            functions.needs_refresh(call.fun) or _changed_something(result)
            for call, result in zip(self._calls, results)
        ):
            self._refresh()
        # The zygote takes up a pillar that has been saved by itself.
        if self._newer_pillar and self._newer_pillar != (last_good(self._settings) or {}).get("pillar"):
            mark_stale(self._settings, "pillar")
        result = results[0]
        if not isinstance(self._job["fun"], str):
            retcode = next((each["retcode"] for each in results if each["retcode"]), 0)
            returns = {call.fun: each["return"] for call, each in zip(self._calls, results)}
            result = {"retcode": retcode, "success": not retcode, "return": returns}
        if self._run.releases:
            result["releases"] = self._run.releases
        return {**result, "return": values.encode(result["return"])}

    def _call(self, call: Call) -> Result:
        opts = self._minion.opts
        trouble = self._freshen(call) if functions.reads_pillar(call.fun, call.kwargs) else None
        if functions.blackout_forbids(call.fun, opts["pillar"], opts["grains"]):
            return failure(f"ERROR executing '{call.fun}': {_BLACKOUT}")
        if trouble and (functions.is_state(call.fun) or call.fun.startswith("pillar.")):
            messages = ["Pillar failed to render with the following messages:", str(trouble)]
            result = {"retcode": _PILLAR_FAILURE, "success": False, "return": messages}
        else:
            about: dict[str, Any] = {
                name: self._job[name] for name in ("jid", "tgt", "tgt_type", "user") if name in self._job
            }
            load = {**about, "fun": call.fun, "arg": call.salt_arg, "ret": ""}
            if self._job.get("metadata"):
                load["metadata"] = values.decode(self._job["metadata"])
            if call.fun in _SYNCING and not (self._minion.has_other_modules() or self._run.may_have_modules()):
                self._minion.skip_sync()
            with self._minion.listed(load):
                result = self._minion.execute(call.fun, call.args, call.kwargs, load)
        if functions.is_state(call.fun):
            functions.explain_no_top(result["return"], self._run.environments, call.kwargs.get("saltenv"))
        states = functions.summarise(call.fun, call.args, call.kwargs, result["return"], bool(opts.get("test")))
        return {"out": "highstate", **result, "states": states} if states else result

    def _freshen(self, call: Call) -> MotherError | None:
        """Gives the job today's pillar and `mother` grain, or the reason why not."""
        opts = self._minion.opts
        pillarenv = call.kwargs.get("pillarenv", opts.get("pillarenv"))
        if pillarenv is None and opts.get("pillarenv_from_saltenv"):
            pillarenv = call.kwargs.get("saltenv")
        try:
            answer = self._run.pillar(None if pillarenv is None else str(pillarenv))
        except MotherError as error:
            return error
        if not self._warm.has(answer):
            self._minion.update(values.decode(answer["pillar"]), answer["mother"])
            if pillarenv == opts.get("pillarenv"):
                self._newer_pillar = answer
        return None

    def _refresh(self) -> None:
        """Before the return leaves, so that the next job is both targeted by the new grains and run with them."""
        try:
            changed = grains.report(self._settings, self._minion.read_grains())
        except MotherError as error:
            log.info("Grains were not reported: %s", error)
            changed = True
        asked = any(functions.needs_refresh(call.fun) for call in self._calls)
        mark_stale(self._settings, "pillar" if changed or asked else "modules")


def _changed_something(result: Result) -> bool:
    states = result.get("states")
    return bool(states and states["changed"] and not states["test"])
