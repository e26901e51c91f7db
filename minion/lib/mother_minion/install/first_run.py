"""The highstate of `install.sh --apply`. It prints a summary, and leaves the whole output in a log."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..runner.functions import are_states

_MOST_FAILURES = 5
_MOST_LINES = 12
_MOST_COLUMNS = 400


def summary(value: Any) -> list[str]:
    """Takes what the state run returned. The causes of failure come first."""
    if not are_states(value):
        errors = value if isinstance(value, list) else [value]
        return ["Nothing was applied:", *_excerpt("\n".join(map(str, errors)), 2 * _MOST_LINES)]
    states = sorted(value.items(), key=lambda pair: pair[1].get("__run_num__", 0))
    failed = [(key, state) for key, state in states if state["result"] is False]
    causes = [pair for pair in failed if not str(pair[1].get("comment")).startswith("One or more requisite failed")]
    lines = [line for key, state in causes[:_MOST_FAILURES] for line in _failure(key, state)]
    if len(causes) > _MOST_FAILURES:
        lines.append(f"And {len(causes) - _MOST_FAILURES} more failed.")
    warnings = dict.fromkeys(str(warning) for _, state in states for warning in state.get("warnings", []))
    if warnings:
        lines += ["Warnings:", *_excerpt("\n".join(warnings))]
    changed = sum(bool(state.get("changes")) for _, state in states if state["result"] is not False)
    counts = f"Succeeded: {len(states) - len(failed)} (changed={changed}). Failed: {len(failed)}"
    held_back = len(failed) - len(causes)
    return [*lines, f"{counts}, of which {held_back} did not run for want of another." if held_back else f"{counts}."]


def _failure(key: str, state: dict[str, Any]) -> list[str]:
    parts = key.split("_|-")
    name = state.get("__id__") or parts[min(1, len(parts) - 1)]
    title = "Nothing was applied:" if parts[0] == "no" else f"Failed: {name} ({parts[0]}.{parts[-1]})"
    changes = state.get("changes")
    output = (changes.get("stderr") or changes.get("stdout")) if isinstance(changes, dict) else None
    return [_line(title), *_excerpt(state.get("comment")), *_excerpt(output)]


def _excerpt(text: Any, most: int = _MOST_LINES) -> list[str]:
    """A long text keeps its start, which says what failed, and its end, which says why."""
    lines = [line for line in str(text or "").splitlines() if line.strip()]
    if len(lines) > most:
        lines = [*lines[: most // 3], "...", *lines[most // 3 - most :]]
    return [f"    {_line(line)}" for line in lines]


def _line(text: str) -> str:
    plain = re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0a-\x1f\x7f-\x9f]", "", text)
    return plain if len(plain) <= _MOST_COLUMNS else f"{plain[:_MOST_COLUMNS]}..."


def _in_full(value: Any) -> str:
    import salt.config
    import salt.output

    opts = {**salt.config.DEFAULT_MINION_OPTS, "color": False, "extension_modules": "", "state_output": "full"}
    return str(salt.output.out_format({"local": value}, "highstate", opts))


def main(salt_call: str, config: str, log: Path) -> int:
    print("Applying the highstate, which may take some minutes...", flush=True)
    # The return may hold secrets, so it waits beside the log, in a folder that only root can read.
    with tempfile.NamedTemporaryFile(dir=log.parent) as returned, log.open("a+", errors="replace") as logged:
        start = logged.tell()
        options = ["--retcode-passthrough", "--out=json", f"--out-file={returned.name}"]
        command = [salt_call, "-c", config, *options, "state.apply"]
        status = subprocess.run(command, stdout=logged, stderr=subprocess.STDOUT, cwd="/").returncode
        try:
            value = json.loads(Path(returned.name).read_bytes())["local"]
        except (ValueError, KeyError):
            logged.seek(start)
            lines, status = ["The highstate gave no result:", *_excerpt(logged.read())], status or 1
        else:
            lines = summary(value)
            print(_in_full(value), file=logged)
    print(*lines, f"The full output is in {log}.", sep="\n")
    return status


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    sys.exit(main(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
