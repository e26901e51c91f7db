"""Returns of runs that the minion started by itself."""

from __future__ import annotations

from typing import Any, Mapping

from .. import values
from ..errors import MotherError
from ..link.journal import unstorable
from ..link.spool import Spool
from ..settings import Opts, Settings
from . import functions


def record(opts: Opts, ret: Mapping[str, Any], releases: dict[str, str], notice: str | None = None) -> None:
    """Takes the return as Salt's scheduler gives it: keywords are a dict at the end of `fun_args`."""
    args = list(ret.get("fun_args") or [])
    kwargs = dict(args.pop()) if args and isinstance(args[-1], Mapping) else {}
    kwargs.pop("__kwarg__", None)
    value, retcode = ret.get("return"), int(ret.get("retcode") or 0)
    try:
        result = {"retcode": retcode, "success": not retcode, "return": values.encode(value)}
    except MotherError as error:
        result = unstorable(retcode, error)
        value = result["return"]
    states = functions.summarise(ret["fun"], args, kwargs, value, bool(opts.get("test")))
    if states:
        result.update(states=states, out="highstate")
        first = next(iter(result["return"].values()), None) if isinstance(result["return"], dict) else None
        if notice and isinstance(first, dict):
            first["warnings"] = [*first.get("warnings", []), notice]
    if releases:
        result["releases"] = releases
    job = {"jid": ret["jid"], "fun": ret["fun"], "arg": values.encode(args), "kwarg": values.encode(kwargs)}
    if ret.get("schedule"):
        job["schedule"] = str(ret["schedule"])
    Spool(Settings.from_opts(opts).state, "scheduled").add({"job": job, "result": result})
