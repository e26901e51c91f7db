"""Every call into Salt's own Python that the runner makes. Few are documented, so they stand in one place."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import traceback
import types
from pathlib import Path
from typing import Any, Iterator

import salt.config
import salt.exceptions
import salt.loader
import salt.minion
import salt.payload
import salt.pillar
import salt.utils.args
import salt.utils.event
import salt.utils.jid
import salt.utils.minion

from .. import disk
from ..errors import MotherError
from ..link.journal import Result, failure
from ..settings import Opts

log = logging.getLogger(__name__)

#: Only modules that always load. A job loads the rest, so one that a package makes available works at once.
_PRELOADED = ("test.ping", "cmd.run", "config.get", "saltutil.running", "state.apply")


class Minion:
    """Salt's loaders, with grains and pillar."""

    def __init__(self, loaded: Any) -> None:
        self._minion = loaded
        self.opts = loaded.opts

    @classmethod
    def load(cls, opts: Any, grains: dict[str, Any], pillar: dict[str, Any]) -> Minion:
        opts["grains"], opts["pillar"] = grains, pillar
        opts["state_queue"] = False  # Salt's queue hands a job to the daemon, and its return would bypass Mother.
        loaded = salt.minion.MinionBase(opts)
        loaded.gen_modules()
        return cls(loaded)

    def preload(self) -> None:
        for name in _PRELOADED:
            self._minion.functions.get(name)
        self._minion.executors.get("direct_call.execute")

    def update(self, **parts: dict[str, Any]) -> None:
        """Takes new `grains`, `pillar` or both."""
        for name, value in parts.items():
            self.opts[name] = value
        self._minion.gen_modules()

    def function(self, name: str) -> Any:
        return self._minion.functions[name]

    def by_name(self, fun: str, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a call, with the positional ones under their names too."""
        if not args or fun not in self._minion.functions:
            return kwargs
        return {**dict(zip(salt.utils.args.get_function_argspec(self.function(fun)).args, args)), **kwargs}

    def setting(self, name: str) -> Any:
        """From the configuration, else from pillar."""
        return self.opts.get(name) or self.opts["pillar"].get(name)

    def is_in_test_mode(self) -> bool:
        return bool(self.opts.get("test")) or any(self.opts[part].get("test") is True for part in ("grains", "pillar"))

    def rehearse(self) -> None:
        """Takes a job's way through Salt, as far as that has no effect. It passes no executor, as one may have."""
        load = {"jid": "", "fun": "test.ping", "arg": []}
        salt.payload.dumps(load)
        salt.minion.load_args_and_kwargs(self.function("test.ping"), [{"__kwarg__": True}], load)

    def anything_is_running(self) -> bool:
        return bool(salt.utils.minion.running(self.opts))

    @contextlib.contextmanager
    def listed(self, load: dict[str, Any]) -> Iterator[None]:
        """The proc file is all that `saltutil.running`, `kill_job` and the state lock need."""
        path = Path(salt.minion.get_proc_dir(self.opts["cachedir"]), load["jid"])
        # Written elsewhere and moved in, as Salt deletes an empty file that it finds there.
        draft = path.parent.with_name(f".mother-{load['jid']}")
        disk.write(draft, salt.payload.dumps({**load, "pid": os.getpid()}), durable=False)
        draft.replace(path)
        try:
            yield
        finally:
            disk.remove(path)

    def execute(self, fun: str, args: list[Any], kwargs: dict[str, Any], load: dict[str, Any]) -> Result:
        """Gives a result whose `return` is not yet encoded, with Salt's own words for each failure."""
        functions = self._minion.functions
        if fun not in functions:
            return failure(functions.missing_fun_string(fun))
        function = functions[fun]
        try:
            # Only the keywords go through Salt, which would take a positional "a=2" for one.
            _, kwargs = salt.minion.load_args_and_kwargs(function, [{**kwargs, "__kwarg__": True}], load)
            functions.pack["__context__"]["retcode"] = 0
            value = self._through_executors(function, args, kwargs, load)
            if isinstance(value, types.GeneratorType):
                value = _gathered(list(value))
        except salt.exceptions.CommandNotFoundError as error:
            return failure(f"Command required for '{fun}' not found: {error}")
        except (salt.exceptions.CommandExecutionError, MotherError) as error:
            return failure(f"ERROR: {error}")
        except (salt.exceptions.SaltInvocationError, salt.exceptions.SaltClientError) as error:
            return failure(f"ERROR executing '{fun}': {error}")
        except TypeError as error:
            return failure(f"Passed invalid arguments to {fun}: {error}\n{function.__doc__ or ''}")
        except (Exception, SystemExit):
            return failure(f"The minion function caused an exception: {traceback.format_exc()}")

        retcode = functions.pack["__context__"].get("retcode", 0)
        if not retcode and isinstance(value, dict) and not (value.get("result", True) and value.get("success", True)):
            retcode = 1
        result = {"retcode": retcode if type(retcode) is int else int(bool(retcode)), "success": not retcode}
        out = getattr(function, "__outputter__", None)
        return {**result, "return": value, **({"out": out} if isinstance(out, str) else {})}

    def require_returners(self, names: str | None) -> None:
        for name in _split([names]):
            if f"{name}.returner" not in self._minion.returners:
                reason = self._minion.returners.missing_fun_string(f"{name}.returner")
                raise MotherError(f"the job has not run, as its returner cannot be loaded: {reason}")

    def call_returners(self, names: list[Any], ret: dict[str, Any]) -> None:
        """As in Salt, a returner that fails changes nothing about the job."""
        for name in _split(names):
            try:
                self._minion.returners[f"{name}.returner"]({**ret, "id": self.opts["id"]})
            except Exception:
                log.exception("The returner %s failed for job %s", name, ret["jid"])

    def keep_in_job_cache(self, jid: str, result: Result) -> None:
        if self.opts.get("cache_jobs"):
            salt.utils.minion.cache_jobs(self.opts, jid, {**result, "jid": jid})

    def _through_executors(self, function: Any, args: list[Any], kwargs: dict[str, Any], load: dict[str, Any]) -> Any:
        configured = self.opts.get("module_executors") or "direct_call"
        names = [configured] if isinstance(configured, str) else list(configured)
        if self.opts.get("sudo_user"):
            names[-1] = "sudo"
        for name in names:
            if f"{name}.execute" not in self._minion.executors:
                raise salt.exceptions.SaltInvocationError(f"Executor '{name}' is not available")
            value = self._minion.executors[f"{name}.execute"](self.opts, load, function, args, kwargs)
            if value is not None:
                return value
        return None


def _gathered(parts: list[Any]) -> Any:
    if all(isinstance(part, dict) for part in parts):
        return {key: value for part in parts for key, value in part.items()}
    return parts


def _split(names: list[Any]) -> list[str]:
    """Salt takes returners as a list, or as text with commas."""
    lists = [each.split(",") if isinstance(each, str) else each or [] for each in names]
    return list(dict.fromkeys(name.strip() for each in lists for name in each if name.strip()))


def read_grains(opts: Opts) -> dict[str, Any]:
    return dict(salt.loader.grains(opts, force_refresh=True))


def with_own_sources(opts: Any, grains: dict[str, Any], pillar: dict[str, Any], pillarenv: Any) -> dict[str, Any]:
    """Gives Mother's pillar, merged by Salt with any other `ext_pillar` that the minion's configuration has."""
    if len(opts["ext_pillar"]) == 1:
        return pillar
    return dict(salt.pillar.get_pillar(opts, grains, opts["id"], opts["saltenv"], pillarenv=pillarenv).compile_pillar())


def state_run_pids(opts: Opts) -> set[int]:
    """`state.event` only listens, and may do so for ever."""
    running = [(str(job.get("fun")), job.get("pid")) for job in salt.utils.minion.running(opts)]
    return {pid for fun, pid in running if fun.startswith("state.") and fun != "state.event"}


def change_environ(minion: Minion, change: dict[str, Any]) -> None:
    minion.function("environ.setenv")(change["environ"], change.get("false_unsets"), change.get("clear_all"))


def new_jid(opts: Opts) -> str:
    return str(salt.utils.jid.gen_jid({**opts, "unique_jid": False}))


def parse_command_line(opts: Opts) -> list[Any]:
    return list(salt.utils.args.parse_input(opts["arg"], no_parse=opts.get("no_parse", [])))


def reload_caller(caller: Any) -> None:
    """Has `salt-call` read its grains and compile its pillar again."""
    caller.opts["pillar"], caller.opts["state_queue"] = {}, False
    caller.minion = salt.minion.SMinion(caller.opts)


def grains_before_install(conf_file: Path, config: dict[str, Any]) -> dict[str, Any]:
    """Salt's own grains and the user's static ones, as they will be once `config` is in place."""
    opts = salt.config.apply_minion_config({**config, "module_dirs": [], "conf_file": str(conf_file)})
    return dict(salt.loader.grains(opts))


def new_event_loop() -> None:
    """A forked process or a new thread needs its own before it touches Salt's bus."""
    asyncio.set_event_loop(asyncio.new_event_loop())


def bus_events(opts: Opts) -> Iterator[tuple[str, Any]]:
    new_event_loop()
    with salt.utils.event.get_event("minion", opts=opts, listen=True) as bus:
        while True:
            # A long blocking wait: polling the bus holds the interpreter and slows every job.
            event = bus.get_event(wait=60, full=True, auto_reconnect=True)
            if event:
                yield event["tag"], event["data"]


def tell_daemon(opts: Opts, tag: str, data: dict[str, Any]) -> None:
    with salt.utils.event.get_event("minion", opts=opts, listen=False) as bus:
        bus.fire_event(data, tag)
