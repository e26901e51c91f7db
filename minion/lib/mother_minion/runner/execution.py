"""What happens around a Salt function, whether a job, a schedule or `salt-call` runs it."""

from __future__ import annotations

import logging
from typing import Any, Mapping

from .. import grains, values
from ..checks import declaring
from ..content.last_good import last_good
from ..content.run import Run
from ..errors import MotherError
from ..hooks import handover
from ..install import guard
from ..link import wake
from ..link.journal import Result, failure
from ..settings import Opts, Settings
from . import functions, salt_internals
from .call import Call
from .grain_reader import GrainsHang, read_grains
from .warm import mark_stale, version_of

log = logging.getLogger(__name__)

_STATE_FAILURE = 2
_PILLAR_FAILURE = 5
_BLACKOUT = (
    "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume operations. "
    "Only saltutil.refresh_pillar allowed in blackout mode."
)


def kept_reachable(opts: Opts, result: Result) -> Result:
    """Mends what a state run has done to Mother's own files, and fails the run if there was anything to mend."""
    trouble = guard.after_state_run(opts)
    return result if trouble is None else _with_failed_state(result, "stay_reachable", "minion.d", trouble)


def _with_failed_state(result: Result, state_id: str, name: str, trouble: str) -> Result:
    value = result["return"]
    if functions.are_states(value):
        state = {"name": name, "result": False, "comment": trouble, "changes": {}, "duration": 0}
        value = {
            **value,
            f"mother_|-{state_id}_|-{name}_|-guard": {**state, "__id__": state_id, "__run_num__": len(value)},
        }
    else:
        value = [*(value if isinstance(value, list) else [value]), trouble]
    return {**result, "retcode": result.get("retcode") or _STATE_FAILURE, "success": False, "return": value}


class Execution:
    def __init__(self, settings: Settings, minion: salt_internals.Minion, run: Run, version: Any) -> None:
        """`version` is that of the pillar which `minion` holds."""
        self._settings = settings
        self._minion = minion
        self._run = run
        self._version = version
        #: Set when a function did not run because its pillar could not be had.
        self.lacked_pillar = False
        #: Set when the runner's pillar is known to be out of date.
        self._stale = False
        self._declaring: declaring.Declaring | None = None

    def perform(self, call: Call, about: Mapping[str, Any], must_fetch: bool = False) -> Result:
        """`about` has the jid, and whatever else Salt tells the function about its job."""
        result = self.refusal(call, must_fetch)
        if result is None:
            load = {"ret": "", **about, "fun": call.fun, "arg": call.salt_arg}
            with self._minion.listed(load):
                result = self._minion.execute(call.fun, call.args, call.kwargs, load)
        return self.conclude(call, result)

    def refusal(self, call: Call, must_fetch: bool = False, heeds_blackout: bool = True) -> Result | None:
        """Brings pillar up to date if the function reads it. Gives a failure if the function must not run."""
        opts = self._minion.opts
        if remedy := functions.remedy_without_master(call.fun):
            return failure(f"ERROR: {call.fun} needs a Salt master, and a minion of Mother has none; {remedy}")
        if opts.get("grains_refresh_pre_exec"):
            self._minion.update(grains=read_grains(self._settings, opts))
        must_fetch |= self._version is None and not functions.runs_without_pillar(call.fun)
        needed = must_fetch or functions.needs_pillar(call.fun, self._minion.by_name(call.fun, call.args, call.kwargs))
        trouble = self._freshen(call) if needed or functions.reads_mother_grain(call.fun) else None
        if heeds_blackout and functions.blackout_forbids(call.fun, opts["pillar"], opts["grains"]):
            return failure(f"ERROR executing '{call.fun}': {_BLACKOUT}")
        if functions.is_pillar_refresh(call.fun):
            trouble = trouble or self._run.notice
            if not trouble:
                self._give_to_daemon()
        if trouble and needed:
            self.lacked_pillar = True
            messages = ["Pillar failed to render with the following messages:", trouble]
            return {"retcode": _PILLAR_FAILURE, "success": False, "return": messages}
        if functions.is_state(call.fun):
            self._declaring = declaring.begin(self._settings, functions.is_whole(call.fun, call.args, call.kwargs))
        return None

    def conclude(self, call: Call, result: Result) -> Result:
        """Sums up a state run, and tells the service and the runner what the function has changed."""
        if self._run.unserved and not result["retcode"]:
            trouble = f"{call.fun} went on without files that it had asked for: {self._run.unserved}"
            if functions.is_state(call.fun):
                result = _with_failed_state(result, "read_files", "salt://", trouble)
            else:
                result = failure(f"ERROR: {trouble}")
        if functions.is_state(call.fun):
            result = self._keep_checks(call, result)
            own_grains, saltenv = self._minion.opts["grains"], call.kwargs.get("saltenv")
            functions.explain_no_top(result["return"], self._run.environments, own_grains, saltenv)
            result = kept_reachable(self._minion.opts, result)
        in_test_mode = self._minion.is_in_test_mode()
        if states := functions.summarise(call.fun, call.args, call.kwargs, result["return"], in_test_mode):
            result = {"out": "highstate", **result, "states": states}
        if self._run.notice:
            functions.add_warning(result["return"], self._run.notice)
        if functions.needs_refresh(call.fun) or (states and states["changed"] and not states["test"]):
            result = self._refresh(call, result)
        elif self._stale:
            mark_stale(self._settings, "pillar")
        return {**result, "releases": self._run.releases} if self._run.releases else result

    def _keep_checks(self, call: Call, result: Result) -> Result:
        """Puts the checks of a real run in force, even if some of its states have failed."""
        value = result["return"]
        states = functions.summarise(call.fun, call.args, call.kwargs, value, self._minion.is_in_test_mode())
        if not self._declaring or not functions.are_states(value) or (states and states["test"]):
            return result
        # A mistyped `saltenv` also finds no states, and must not end the checks.
        is_empty = functions.found_no_states(value) and not call.kwargs.get("saltenv")
        try:
            self._declaring.keep(is_empty)
        except OSError as error:
            return _with_failed_state(result, "keep_checks", "checks", f"The checks were not stored: {error}")
        return result

    def _freshen(self, call: Call) -> str | None:
        """Gives the function today's pillar and `mother` grain, or the reason why not."""
        opts = self._minion.opts
        pillarenv = call.kwargs.get("pillarenv", opts.get("pillarenv"))
        if pillarenv is None and opts.get("pillarenv_from_saltenv"):
            pillarenv = call.kwargs.get("saltenv")
        is_usual = pillarenv == opts.get("pillarenv")
        try:
            answer = self._run.pillar(None if pillarenv is None else str(pillarenv))
        except MotherError as error:
            self._stale |= is_usual
            return str(error)
        if version_of(answer) != self._version:
            self._version = version_of(answer)
            found = {**opts["grains"], "mother": answer["mother"]}
            pillar = salt_internals.with_own_sources(opts, found, values.decode(answer["pillar"]), pillarenv)
            self._minion.update(grains=found, pillar=pillar)
            # The runner takes up a pillar that has been saved by itself.
            self._stale |= is_usual and answer != (last_good(self._settings) or {}).get("pillar")
        return "\n".join(map(str, opts["pillar"].get("_errors", []))) or None

    def _give_to_daemon(self) -> None:
        """Before `saltutil.refresh_pillar` has the daemon refresh, so that `wait=True` waits for the new pillar."""
        opts = self._minion.opts
        mark_stale(self._settings, "pillar")
        digest = grains.digest(opts["grains"])
        # With no engine there is no daemon to take it, and the file would stay.
        if wake.nudge(self._settings.state, wake.REFRESH):
            handover.give_pillar(
                opts,
                {
                    "pillar": dict(opts["pillar"]),
                    "version": self._version,
                    "error": None,
                    "grains": digest,
                    "placement": self._run.made_under,
                },
            )

    def _refresh(self, call: Call, result: Result) -> Result:
        """Before the return leaves, so that the next job is both targeted by the new grains and run with them."""
        asked = functions.needs_refresh(call.fun)
        changed, problem = True, None
        try:
            found = read_grains(self._settings, self._minion.opts)
            changed = grains.report(self._settings, found)
            problem = grains.too_large(self._settings)
        except GrainsHang as hang:
            problem = str(hang)
        except MotherError as error:
            log.info("Grains were not reported: %s", error)
        mark_stale(self._settings, "pillar" if changed or asked or self._stale else "modules")
        if problem and not asked:
            functions.add_warning(result["return"], problem)
        elif problem and not result["retcode"]:
            return failure(f"ERROR: {call.fun} has run, but {problem}")
        return result
