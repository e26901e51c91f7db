"""What the runner must know about a Salt function from its name."""

from __future__ import annotations

import shlex
from typing import Any, Callable, Mapping

#: These look at or steer other state runs, so they must not wait for them.
_STATE_CONTROLS = {
    *("running", "pause", "resume", "get_pauses", "soft_kill", "disable", "enable", "list_disabled", "event")
}
_GRAIN_WRITERS = {"set", "setval", "setvals", "append", "remove", "delval", "delkey"}
_PILLAR_MODULES = {"pillar", "config", "match", "slsutil", "defaults", "jinja"}
_PILLAR_FUNCTIONS = {"cp.get_template", "mine.update", "mine.send", "mine.valid"}
_DIAGNOSTIC_MODULES = {"test", "sys", "grains", "mother", "saltutil", "status", "event", "schedule", "beacons"}
#: These take nothing from pillar unless they are given a template, and are how a machine is looked at and mended.
_REPAIR_MODULES = {"cmd", "file", "pkg", "service", "system", "minion", "network", "disk"}
_WHOAMI = "use mother.whoami"
#: Without this list they would end in a traceback, or answer with an empty value as if they had worked.
_NEED_A_MASTER = {
    "status.master": _WHOAMI,
    "status.ping_master": _WHOAMI,
    "saltutil.regen_keys": "use mother.rotate_key",
    "saltutil.revoke_auth": "use `mother key delete`",
}
_NO_STATES = "no_|-states_|-states_|-None"
_SEE_MASTER = "Please see master log for details."


def is_state(fun: str) -> bool:
    module, _, name = fun.partition(".")
    return module == "state" and name not in _STATE_CONTROLS


def is_ordered(fun: str, kwargs: Mapping[str, Any]) -> bool:
    """State runs share Salt's file cache and synced modules, so they and whatever changes those take turns."""
    if is_state(fun):
        return not kwargs.get("concurrent")
    return fun.startswith("saltutil.sync_") or fun in ("saltutil.clear_cache", "mother.upgrade")


def remedy_without_master(fun: str) -> str | None:
    return _NEED_A_MASTER.get(fun)


def is_pillar_refresh(fun: str) -> bool:
    return fun in ("saltutil.refresh_pillar", "saltutil.pillar_refresh")


def needs_pillar(fun: str, arguments: Mapping[str, Any]) -> bool:
    """Whether the function gets fresh pillar, and fails without it. Others use the pillar last fetched."""
    by_name = fun.partition(".")[0] in _PILLAR_MODULES or fun in _PILLAR_FUNCTIONS or is_pillar_refresh(fun)
    return is_state(fun) or by_name or bool(arguments.get("template"))


def reads_mother_grain(fun: str) -> bool:
    """The grain comes with pillar. These functions are how a broken pillar is looked into, so they run without it."""
    return fun.partition(".")[0] == "grains"


def is_diagnostic(fun: str) -> bool:
    return fun.partition(".")[0] in _DIAGNOSTIC_MODULES


def runs_without_pillar(fun: str) -> bool:
    """Any other function may read pillar, if only for its settings, and must not take defaults for want of it."""
    return is_diagnostic(fun) or fun.partition(".")[0] in _REPAIR_MODULES


def needs_refresh(fun: str) -> bool:
    """Whether grains, pillar or modules may differ afterwards."""
    module, _, name = fun.partition(".")
    if module == "saltutil":
        return name.startswith(("refresh_", "sync_"))
    return (module == "grains" and name in _GRAIN_WRITERS) or fun == "sys.reload_modules"


def blackout_forbids(fun: str, *sources: Mapping[str, Any]) -> bool:
    return fun != "saltutil.refresh_pillar" and any(
        source.get("minion_blackout") and fun not in (source.get("minion_blackout_whitelist") or [])
        for source in sources
    )


def explain_no_top(value: Any, environments: Callable[[], list[str]], grains: Mapping[str, Any], saltenv: Any) -> None:
    """Salt sends the user of a highstate with nothing to apply to the master's log, and there is none."""
    state = value.get(_NO_STATES) if isinstance(value, dict) else None
    if isinstance(state, dict) and _SEE_MASTER in str(state.get("comment")):
        readable = environments()
        if saltenv != "base" and saltenv in readable:
            remedy = f"With saltenv={saltenv}, top.sls must match it under `{saltenv}:` or `{{{{ saltenv }}}}:`."
        elif readable:
            remedy = (
                f"Check top.sls and saltenv; the environments that this minion may read are: {', '.join(readable)}."
            )
        else:
            remedy = "This minion may read no environment that has a release; see `mother push`."
        if not (grains.get("mother") or {}).get("category"):
            command = f"mother minion set {shlex.quote(str(grains.get('id')))} --category NAME"
            remedy = (
                f"This minion has no category. Give it one with `{command}` (`mother category list` names them), "
                f"and apply again.\nIf it should have none: {remedy}"
            )
        state["comment"] = state["comment"].replace(_SEE_MASTER, remedy)


def found_no_states(value: Mapping[str, Any]) -> bool:
    """Whether a highstate had nothing to apply. Salt gives the same key when the top file does not render."""
    return str(value.get(_NO_STATES, {}).get("comment")).startswith(("No states found", "No Top file"))


def is_whole(fun: str, args: list[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether it is a highstate that leaves nothing out."""
    states = summarise(fun, args, kwargs, {}, False)
    return bool(states and states["highstate"] and not kwargs.get("exclude") and not kwargs.get("whitelist"))


def are_states(value: Any) -> bool:
    """Whether a return is the results of states, and not errors from rendering them."""
    return isinstance(value, dict) and all(isinstance(state, dict) and "result" in state for state in value.values())


def add_warning(value: Any, warning: str) -> None:
    """Salt's outputter prints the warnings of a state run's states."""
    first = next(iter(value.values()), None) if isinstance(value, dict) else None
    if isinstance(first, dict) and "__run_num__" in first:
        first["warnings"] = [*first.get("warnings", []), warning]


def summarise(fun: str, args: list[Any], kwargs: Mapping[str, Any], value: Any, test: bool) -> dict[str, Any] | None:
    """The protocol's `states`, or None for what is not a state run. `test` is the minion's own setting."""
    if fun == "state.highstate":
        highstate, asked = True, kwargs.get("test", args[0] if args else None)
    elif fun in ("state.apply", "state.test"):
        highstate, asked = not (args and args[0]) and not kwargs.get("mods"), fun == "state.test" or kwargs.get("test")
    elif fun in ("state.sls", "state.sls_id", "state.single", "state.top", "state.high", "state.template"):
        highstate, asked = False, kwargs.get("test")
    else:
        return None
    if are_states(value):
        states = list(value.values())
        failed = sum(state["result"] is False for state in states)
        # A test run marks what it would change with a null result, and not always with changes.
        changed = sum(bool(state.get("changes")) or state["result"] is None for state in states)
        succeeded = len(states) - failed
    else:
        succeeded, changed, failed = 0, 0, 1  # It did not render, or did not start.
    return {
        "highstate": highstate,
        "test": bool(test if asked is None else asked) or bool(kwargs.get("mock")),
        "succeeded": succeeded,
        "changed": changed,
        "failed": failed,
    }
