"""Every call into Salt's own Python that the runner makes. Few are documented, so they stand in one place."""

from __future__ import annotations

import asyncio
import contextlib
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
import salt.utils.event
import salt.utils.minion

from .. import disk
from ..errors import MotherError
from ..link.journal import Result, failure
from ..settings import Opts

#: Only modules that always load. A job loads the rest, so one that a package makes available works at once.
_PRELOADED = ("test.ping", "cmd.run", "config.get", "saltutil.running", "state.apply")


class Minion:
    """Salt's loaders, with grains and pillar."""

    def __init__(self, opts: Any, grains: dict[str, Any], pillar: dict[str, Any]) -> None:
        opts["grains"], opts["pillar"] = grains, pillar
        opts["state_queue"] = False  # Salt's queue hands a job to the daemon, and its return would bypass Mother.
        self._minion = salt.minion.MinionBase(opts)
        self._minion.gen_modules()
        self.opts = self._minion.opts

    def preload(self) -> None:
        for name in _PRELOADED:
            self._minion.functions.get(name)
        self._minion.executors.get("direct_call.execute")

    def update(self, pillar: dict[str, Any] | None, mother_grain: Any) -> None:
        if pillar is not None:
            self.opts["pillar"] = pillar
        self.opts["grains"] = {**self.opts["grains"], "mother": mother_grain}
        self._minion.gen_modules()

    def function(self, name: str) -> Any:
        return self._minion.functions[name]

    def read_grains(self) -> dict[str, Any]:
        return dict(salt.loader.grains(self.opts))

    def has_other_modules(self) -> bool:
        """Whether it holds synced modules, or could sync some from files that are not Mother's."""
        synced = Path(self.opts["extension_modules"]).rglob("*")
        return list(self.opts["fileserver_backend"]) != ["mother"] or any(path.is_file() for path in synced)

    def skip_sync(self) -> None:
        """For this job's highstates. Salt's `sync_all` takes about half of a short one, even with nothing to sync."""
        if "state.highstate" in self._minion.functions:
            self.function("state.highstate").__globals__["__opts__"]["autoload_dynamic_modules"] = False

    def state_is_running(self) -> bool:
        return any(str(job.get("fun")).startswith("state.") for job in salt.utils.minion.running(self.opts))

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


def grains_and_pillar(opts: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """As `SMinion` reads them."""
    opts["pillar"] = {}  # Salt 3008 merges the new pillar over whatever is here.
    opts["grains"] = grains = salt.loader.grains(opts)
    compiler = salt.pillar.get_pillar(opts, grains, opts["id"], opts["saltenv"], pillarenv=opts.get("pillarenv"))
    return dict(grains), dict(compiler.compile_pillar())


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


def ask_daemon(opts: Opts, tag: str, data: dict[str, Any], answer_tag: str) -> None:
    """Asks again if there is no answer: a daemon that is still starting drops what it is sent."""
    for _ in range(10):
        with salt.utils.event.get_event("minion", opts=opts, listen=True) as bus:
            bus.fire_event(data, tag)
            if bus.get_event(tag=answer_tag, wait=5):
                return
    raise MotherError(f"the salt-minion daemon does not answer {tag}")


def scheduled_arguments(cachedir: str, pid: int) -> list[Any]:
    """The arguments of the scheduled job that has this pid, if there is one."""
    for path in disk.entries(Path(cachedir, "proc")):
        with contextlib.suppress(OSError):
            load = salt.payload.loads(path.read_bytes() or b"\x80")
            if isinstance(load, dict) and load.get("pid") == pid:
                return list(load.get("fun_args", []))
    return []
