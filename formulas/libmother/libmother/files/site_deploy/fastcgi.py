"""One FastCGI request. It reaches code that nginx does not serve yet, and brings back what PHP logged for it."""

from __future__ import annotations

import re
import socket
import struct

from .answers import REQUEST_SECONDS

BEGIN, END, PARAMETERS, STDIN, STDOUT, STDERR = 1, 3, 4, 5, 6, 7
HEADER = struct.Struct(">BBHHBx")
MAX_BYTES = 1 << 20


def _record(kind: int, content: bytes = b"") -> bytes:
    return HEADER.pack(1, kind, 1, len(content), 0) + content


def _pair(name: bytes, value: bytes) -> bytes:
    return struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + name + value


def request(address: str, parameters: dict[str, str]) -> tuple[int, str]:
    """Gives the status and the log."""
    pairs = b"".join(_pair(name.encode(), value.encode()) for name, value in parameters.items())
    streams = {STDOUT: b"", STDERR: b""}
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answer:
        connection.settimeout(REQUEST_SECONDS)
        connection.connect(address)
        as_responder = struct.pack(">H6x", 1)
        connection.sendall(
            _record(BEGIN, as_responder) + _record(PARAMETERS, pairs) + _record(PARAMETERS) + _record(STDIN)
        )
        while len(streams[STDOUT]) + len(streams[STDERR]) < MAX_BYTES:
            header = answer.read(HEADER.size)
            if len(header) < HEADER.size:
                raise ConnectionResetError
            _, kind, _, length, padding = HEADER.unpack(header)
            if kind == END:
                break
            streams[kind] += answer.read(length + padding)[:length]
    status = re.search(rb"^Status: (\d+)", streams[STDOUT].partition(b"\r\n\r\n")[0], re.MULTILINE)
    return int(status[1]) if status else 200, streams[STDERR].decode(errors="replace")
