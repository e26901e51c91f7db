"""Takes the checks out of a state run. A state declares one with core Salt alone, so it also runs without Mother:

site-answers:
  test.nop:
    - mother_check: {http: 'https://example.com/', address: 127.0.0.1}
"""

from __future__ import annotations

import re
from typing import Any, Callable, Mapping

from ..errors import MotherError
from ..hooks.wrap import wrap
from ..settings import Settings
from . import in_force
from .in_force import Declared
from .spec import BadCheck, Check, read_check, read_name

_ARGUMENT, _PILLAR_KEY = "mother_check", "mother_checks"
_LOOKS_LIKE = re.compile(r"mother[-_ :.]?checks?", re.IGNORECASE)
#: Whether a state runs has no bearing on its check, so these would mislead.
_CONDITIONS = re.compile(r"onlyif|unless|creates|(onchanges|onfail)(_any|_all)?")


class _Refused(Exception):
    """Carries the problems out of Salt's `call_chunks`."""


class Declaring:
    """One state function's checks. `begin` gives it."""

    def __init__(self, settings: Settings, is_whole: bool) -> None:
        self._settings = settings
        self._is_whole = is_whole
        self._depth = 0
        self._compiled = False
        #: What will be in force once the run ends. It stays None for a test run, and for one that does not compile.
        self._after: Declared | None = None

    def keep(self, found_no_states: bool) -> None:
        after = Declared() if found_no_states and self._is_whole else self._after
        if after is not None:
            in_force.write(self._settings.state, after)

    def call_high(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # A state may start a run within this one, and Salt calls chunks a second time for `listen`.
        if self._depth == 0:
            self._compiled = False
        self._depth += 1
        try:
            return call(*args, **kwargs)
        except _Refused as refused:
            return list(refused.args)  # Salt reports a list as a failure to compile.
        finally:
            self._depth -= 1

    def take(self, state: Any, chunks: list[Mapping[str, Any]]) -> None:
        if self._compiled or self._depth != 1:
            return
        self._compiled, self._after = True, None
        problems: list[str] = []
        by_states = _of_states(chunks, problems)
        try:
            if self._is_whole:
                after: Declared | None = Declared(by_states, _of_pillar(state.opts["pillar"], problems))
            else:
                after = self._after_part(by_states, {chunk.get("__sls__") for chunk in chunks})
            if after:
                after.require_few()
        except MotherError as error:
            problems.append(str(error))
        if problems:
            raise _Refused(*problems)
        if not (state.opts.get("test") or state.mocked):
            self._after = after

    def _after_part(self, by_states: dict[str, Check], files: set[Any]) -> Declared | None:
        """A run of some SLS files replaces the checks of those files only."""
        try:
            before = in_force.read(self._settings.state)
        except MotherError:
            return None  # Only a highstate can mend that, and this run may be what clears its way.
        others = {name: check for name, check in before.by_states.items() if check["sls"] not in files - {None}}
        return Declared({**others, **by_states}, before.by_pillar)


def _of_states(chunks: list[Mapping[str, Any]], problems: list[str]) -> dict[str, Check]:
    found: dict[str, Check] = {}
    for chunk in chunks:
        keys = [key for key in chunk if _LOOKS_LIKE.fullmatch(str(key))]
        if not keys:
            continue
        name, sls = chunk["__id__"], chunk.get("__sls__")
        try:
            if keys != [_ARGUMENT] or (chunk["state"], chunk["fun"]) != ("test", "nop"):
                raise BadCheck(f"must be the argument `{_ARGUMENT}` of a `test.nop` state")
            if condition := next((key for key in chunk if _CONDITIONS.fullmatch(str(key))), None):
                raise BadCheck(f"cannot depend on `{condition}`; leave it out with Jinja instead")
            if read_name(name) in found:
                raise BadCheck("is declared twice; give each check a state of its own")
            found[name] = {**read_check(chunk[_ARGUMENT]), "sls": sls and str(sls)}
        except BadCheck as error:
            problems.append(f"The check '{name}' in SLS '{sls}' {error}")
    return found


def _of_pillar(pillar: Mapping[str, Any], problems: list[str]) -> dict[str, Check | None]:
    for key in pillar:
        if key != _PILLAR_KEY and _LOOKS_LIKE.fullmatch(str(key)):
            problems.append(f"Pillar has `{key}`; checks go under `{_PILLAR_KEY}`")
    given = pillar.get(_PILLAR_KEY)
    if given is not None and not isinstance(given, Mapping):
        problems.append(f"Pillar {_PILLAR_KEY} must be a mapping from each check's name to its settings")
        return {}
    found: dict[str, Check | None] = {}
    for name, check in (given or {}).items():
        try:
            found[read_name(name)] = None if check is False else read_check(check)
        except BadCheck as error:
            problems.append(f"The check '{name}' in pillar {_PILLAR_KEY} {error}")
    return found


_current: Declaring | None = None


def begin(settings: Settings, is_whole: bool) -> Declaring:
    """Call it before a state function. `is_whole` says that it is a highstate which leaves nothing out."""
    global _current
    if _current is None:
        import salt.state  # It is slow to load, and only a state run needs it.

        wrap(salt.state.State, "call_high", _call_high)
        wrap(salt.state.State, "call_chunks", _call_chunks)
    _current = Declaring(settings, is_whole)
    return _current


def _call_high(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return _current.call_high(call, *args, **kwargs) if _current else call(*args, **kwargs)


def _call_chunks(call: Callable[..., Any], state: Any, chunks: Any, *args: Any, **kwargs: Any) -> Any:
    if _current:
        _current.take(state, chunks)
    return call(state, chunks, *args, **kwargs)
