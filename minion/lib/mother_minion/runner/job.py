"""One job, in a process of its own."""

from __future__ import annotations

import contextlib
import time
import traceback
from typing import Any, Callable

from .. import values
from ..client import client_for
from ..content import current
from ..content.run import Run
from ..errors import MotherError
from ..link import spool
from ..link.journal import Job, Journal, Result, failure
from ..link.sender import send_returns
from ..settings import Settings
from .call import Call
from .execution import Execution
from .state_lock import state_lock
from .warm import Warm

#: Seconds that the engine has to send a return before it is flushed. One that the service has by then needs no flush.
_SEND_FIRST = 0.1


def calls_of(job: Job) -> list[Call]:
    arguments = values.decode(job.get("arg") or [])
    if isinstance(job["fun"], str):
        return [Call.of(job["fun"], arguments, values.decode(job.get("kwarg") or {}))]
    return [Call.of(fun, arguments[at] if at < len(arguments) else [], {}) for at, fun in enumerate(job["fun"])]


def is_ordered(job: Job) -> bool:
    try:
        return any(call.is_ordered for call in calls_of(job))
    except Exception:
        return False  # Its own process will fail in the same way, and say why.


def result_of(work: Callable[[], Result]) -> Result:
    try:
        return work()
    except MotherError as error:
        return failure(f"ERROR: {error}")
    except Exception:
        return failure(f"The minion function caused an exception: {traceback.format_exc()}")


def perform(settings: Settings, journal: Journal, warm: Warm, job: Job) -> None:
    with contextlib.ExitStack() as stack:
        # The runner's queue orders its own jobs. This waits for an earlier runner's, `salt-call` and schedules.
        if is_ordered(job) and stack.enter_context(state_lock(settings, warm.minion.opts)):
            warm.refresh_if_stale()
        if not stack.enter_context(journal.starting(job)):
            return
        result = result_of(lambda: _run(settings, warm, job))
        heard = journal.keep(job, result_of(lambda: {**result, "return": values.encode(result["return"])}))
        if is_ordered(job) or not heard:
            journal.flush(job)
    if not heard:
        # The job has outlived the engine, as `minion.kill` does, and no other may come.
        with contextlib.suppress(MotherError):
            send_returns(client_for(settings), journal, lambda held: held["jid"] == job["jid"])
    warm.minion.keep_in_job_cache(job["jid"], result)
    if returners := [names for names in (job.get("ret"), warm.minion.opts.get("return")) if names]:
        about = _about(job, "jid", "fun", "user", "metadata", "ret_config", "ret_kwargs")
        arguments = [call.salt_arg for call in calls_of(job)]
        ret = {**about, **result, "fun_args": arguments[0] if isinstance(job["fun"], str) else arguments}
        warm.minion.call_returners(returners, ret)
    if not is_ordered(job):
        time.sleep(_SEND_FIRST)
        journal.flush(job)


def rehearse(settings: Settings, warm: Warm) -> None:
    """Touches the memory that every job does, and changes nothing. A fork copies each page at its first use."""
    with contextlib.suppress(Exception):  # A job meets the same error, and reports it.
        (call,) = calls_of({"fun": "test.ping"})
        Execution(settings, warm.minion, Run(settings), warm.held["version"])
        warm.minion.by_name(call.fun, [None], {})
        warm.minion.rehearse()
        values.dumps(values.encode({"return": True}))


def _run(settings: Settings, warm: Warm, job: Job) -> Result:
    minion, calls = warm.minion, calls_of(job)
    named = bool(minion.opts.get("saltenv")) or current.names_saltenv(call.kwargs for call in calls)
    run = current.begin(Run(settings, job.get("pin"), lambda: named))
    spool.sender["jid"] = job["jid"]
    run.known_grains = warm.held["grains"]
    minion.require_returners(job.get("ret"))
    execution = Execution(settings, minion, run, warm.held["version"])
    about = _about(job, "jid", "tgt", "tgt_type", "user", "metadata", "ret")
    results = [execution.perform(call, about) for call in calls]
    if isinstance(job["fun"], str):
        return results[0]
    retcode = next((each["retcode"] for each in results if each["retcode"]), 0)
    returns = {call.fun: each["return"] for call, each in zip(calls, results)}
    releases = {"releases": run.releases} if run.releases else {}
    return {"retcode": retcode, "success": not retcode, "return": returns, **releases}


def _about(job: Job, *names: str) -> dict[str, Any]:
    return {name: values.decode(job[name]) for name in names if job.get(name)}
