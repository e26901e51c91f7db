"""Renders cases from stdin with real Salt, in one process, and applies nothing. Usage: render.py SCRATCH"""

import functools
import importlib
import json
import logging
import sys

import graphlib
import jinja2
import salt.config
import salt.state

from mother_minion.checks.spec import read_check

REQUISITES = ("require", "watch", "onchanges")


def cache_compiled_templates():
    """Salt compiles each import anew for each file, which would be most of this suite's time."""
    compile_source, cache = jinja2.Environment.compile, {}

    def compile_once(self, source, *args, **kwargs):
        if (source, args) not in cache:
            cache[source, args] = compile_source(self, source, *args, **kwargs)
        return cache[source, args]

    jinja2.Environment.compile = compile_once


@functools.cache
def base_options(scratch):
    options = salt.config.minion_config(None, minion_id="web-1")
    options.update(file_client="local", cachedir=scratch, extension_modules=scratch, pillar_roots={})
    return options


def broken_links(chunks):
    for chunk in chunks:
        try:
            getattr(importlib.import_module(f"salt.states.{chunk['state']}"), chunk["fun"])
        except (ImportError, AttributeError):
            yield f"{chunk['__id__']}: Salt has no {chunk['state']}.{chunk['fun']}"
    graph = graphlib.TopologicalSorter()
    keys = [(chunk["state"], chunk["__id__"]) for chunk in chunks]
    for key, chunk in zip(keys, chunks):
        for needed in (entry for requisite in REQUISITES for entry in chunk.get(requisite, [])):
            state, target = next(iter(needed.items())) if isinstance(needed, dict) else ("id", needed)
            found = [other for other in keys if other[1] == target and state in ("id", other[0])]
            graph.add(key, *found)
            if not found:
                yield f"{chunk['__id__']}: no requisite {state}: {target}"
    graph.prepare()


def render(scratch, case):
    grains = {"id": "web-1", "kernel": "Linux", "virtual": "kvm", "osarch": "amd64", "cpuarch": "x86_64"}
    options = {**base_options(scratch), "grains": {**grains, **case["grains"]}, "file_roots": {"base": case["roots"]}}
    with salt.state.HighState(options, initial_pillar={"loaded": True, **case["pillar"]}) as highstate:
        highstate.push_active()
        high, errors = highstate.render_highstate({"base": case["sls"]})
        highstate.pop_active()
        errors += highstate.state.verify_high(high)
        if errors:
            return {"errors": errors, "states": [], "files": {}}
        chunks = highstate.state.compile_high_data(high)
        if isinstance(chunks, tuple):  # Since 3008.
            chunks, errors = chunks
        errors += broken_links(chunks)
        for chunk in chunks:
            if "mother_check" in chunk:
                read_check(chunk["mother_check"])
        functions, files = highstate.state.functions, {}
        for chunk in chunks:
            if chunk["fun"] not in ("managed", "script") or "source" not in chunk:
                continue
            path = functions["cp.cache_file"](chunk["source"], "base")
            if not path:
                errors.append(f"{chunk['__id__']}: no file {chunk['source']}")
            elif chunk.get("template"):
                with open(path, encoding="utf-8") as source:
                    text = functions["file.apply_template_on_contents"](
                        source.read(), "jinja", chunk.get("context"), None, "base"
                    )
                if isinstance(text, dict):
                    errors.append(f"{chunk['__id__']}: {text}")
                files[chunk["name"]] = text
        return {"errors": errors, "states": chunks, "files": files}


logging.disable(logging.CRITICAL)
cache_compiled_templates()
json.dump([render(sys.argv[1], case) for case in json.load(sys.stdin)], sys.stdout, default=str)
