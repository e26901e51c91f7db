"""Answers a state run's request for its master's settings, which a masterless Salt answers with the minion's own."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import salt.fileserver
from salt.exceptions import CommandExecutionError

from .module_sync import load_dynamic
from .wrap import wrap

_MARK = "_mother_state_settings"
#: Where a run's fileserver remembers its settings, to compare with those of the other releases that the run reads.
_APPLIED = "_mother_applied_settings"


def install() -> None:
    """The fileserver calls this, so no process can read a release's states and miss its settings."""
    if _is_first(salt.fileserver):
        wrap(salt.fileserver.Fileserver, "master_opts", _master_opts)


def _is_first(module: Any) -> bool:
    first = not getattr(module, _MARK, False)
    setattr(module, _MARK, True)
    return first


def _master_opts(own: Callable[..., Any], fileserver: Any, load: Any) -> Any:
    from mother_minion.content import current, master_settings
    from mother_minion.content.run import Run

    opts = own(fileserver, load)
    if "mother" not in opts["fileserver_backend"] or not isinstance(run := current.source(opts), Run):
        return opts
    _watch_highstates()
    saltenv = opts.get("saltenv") or opts.get("mother_saltenv")
    with _as_salt_error():
        applied, handed = master_settings.of_release(run, saltenv), master_settings.for_run(run, saltenv)
    setattr(fileserver, _APPLIED, applied)
    return {**opts, **handed} if handed else opts


def _watch_highstates() -> None:
    import salt.state  # It is slow to load, and only a state run asks for settings.

    if _is_first(salt.state):
        wrap(salt.state.BaseHighState, "get_tops", _get_tops)
        wrap(salt.state.BaseHighState, "render_state", _render_state)
        wrap(salt.state.BaseHighState, "load_dynamic", load_dynamic)


def _get_tops(get: Callable[..., Any], highstate: Any, *args: Any, **kwargs: Any) -> Any:
    opts = highstate.opts
    named = opts["saltenv"] or opts.get("state_top_saltenv")
    for saltenv in [str(named)] if named else highstate._get_envs():
        _require_same(highstate, saltenv)
    return get(highstate, *args, **kwargs)


def _render_state(render: Callable[..., Any], highstate: Any, sls: str, saltenv: str, *args: Any, **kwargs: Any) -> Any:
    _require_same(highstate, saltenv)
    return render(highstate, sls, saltenv, *args, **kwargs)


def _require_same(highstate: Any, saltenv: str) -> None:
    from mother_minion.content import current, master_settings

    fileserver = getattr(getattr(highstate.client, "channel", None), "fs", None)
    if (applied := getattr(fileserver, _APPLIED, None)) is not None:
        with _as_salt_error():
            master_settings.require_same(current.run(highstate.opts), applied, saltenv)


@contextlib.contextmanager
def _as_salt_error() -> Iterator[None]:
    from mother_minion.errors import MotherError

    try:
        yield
    except MotherError as error:
        raise CommandExecutionError(str(error)) from None
