import contextlib
import datetime
import os
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from mother_minion.checks import in_force, monitor
from mother_minion.checks.health import Health
from mother_minion.checks.running import run_now, run_once
from mother_minion.checks.spec import BadCheck, read_check
from mother_minion.content import placement
from mother_minion.errors import MotherError, Refusal
from mother_minion.install.first_run import summary

SECRET = "hunter2"


def declare(settings, **checks):
    declared = in_force.Declared({}, {name: read_check(check) for name, check in checks.items()})
    in_force.write(settings.state, declared)


def assert_reasons(cases):
    results = run_once({str(at): read_check(check) for at, (check, _) in enumerate(cases)})
    assert [result["reason"] for result in results.values()] == [reason for _, reason in cases]
    assert [result["ok"] for result in results.values()] == [reason == "passed" for _, reason in cases]
    return list(results.values())


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (None, "exactly one of the keys"),
        ({"htpp": SECRET}, "exactly one of the keys"),
        ({"unit": "a", "disk": "/"}, "exactly one of the keys"),
        ({"http": "http://a/", "contain": SECRET}, "has no setting `contain`; use one of: http, address"),
        ({"http": f"example.com/{SECRET}"}, "`http` to be a URL"),
        ({"http": f"http://a:{SECRET}/"}, "`http` to be a URL"),
        ({"http": "http://*.example.com/"}, "`http` to be a URL"),
        ({"http": "http://a/", "contains": None}, "`contains` to be text"),
        ({"http": "http://a/", "status": []}, "`status` to be a status"),
        ({"http": "http://a/", "status": "399-200"}, "`status` to be a status"),
        ({"http": "http://a/", "verify": "no"}, "`verify` to be true or false"),
        ({"http": "http://a/", "address": "localhost"}, "`address` to be an IP address"),
        ({"unit": "php*"}, "one systemd unit"),
        ({"certificate": "/a.pem", "address": "::1"}, "takes no `address`"),
        ({"disk": "/", "free": 10}, "a share such as 10%"),
        ({"command": True}, "quote it"),
        ({"command": " "}, "quote it"),
        ({"command": SECRET, "timeout": 61}, "from 1 to 60"),
        ({"command": SECRET, "every": "5m"}, "whole number of seconds"),
    ],
)
def test_a_mistake_is_refused_without_its_value(check, message):
    with pytest.raises(BadCheck) as refused:
        read_check(check)
    assert message in str(refused.value)
    assert SECRET not in str(refused.value)


def certificate(path, days):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=shop.test")
    end = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(days=days)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, end - datetime.timedelta(days=99), end)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("shop.test")]), False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(private + signed.sign(key, hashes.SHA256()).public_bytes(pem))
    return f"{end:%Y-%m-%d}"


@pytest.fixture
def site(tmp_path):
    """The site shop.test, over HTTP and HTTPS on loopback."""
    site = SimpleNamespace(pem=tmp_path / "site.pem", names=set())
    site.ends = certificate(site.pem, 30)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            moves = {"/up": f"{site.https}/502", "/loop": "/loop", "/away": "http://other.test/", "/old": "/"}
            status = 301 if path in moves else 502 if path == "/502" else 200
            if path == "/private" and self.headers["Authorization"] != "Basic YW5uOmh1bnRlcjI=":
                status = 401
            self.send_response(status if self.headers["Host"].startswith("shop.test:") else 421)
            self.send_header("Location", moves.get(path, ""))
            self.end_headers()
            for _ in range(30 if path == "/drip" else 0):
                self.wfile.write(b".")
                time.sleep(0.1)
            self.wfile.write("Café".encode())

        def log_message(self, *args):
            pass

    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(site.pem)
    context.sni_callback = lambda _socket, name, _context: site.names.add(name)
    servers[1].socket = context.wrap_socket(servers[1].socket, server_side=True)
    site.http, site.https = (f"http{s}://shop.test:{each.server_port}" for s, each in zip(("", "s"), servers))
    for server in servers:
        server.socket.listen(50)
        server.handle_error = lambda *args: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield site
    for server in servers:
        server.shutdown()


def at(url, **settings):
    return {"http": url, "address": "127.0.0.1", **settings}


def test_http(site, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert_reasons(
            [
                (at(f"{site.http}/é?q=é", contains="Café"), "passed"),
                (at(site.http, contains="Cafe\u0301", timeout="5"), "passed"),
                (at(site.http, contains=SECRET), "answered 200 without the expected text"),
                (at(f"{site.http}/502?key={SECRET}"), "answered 502, not 200-399"),
                (at(f"{site.http}/502", status=[200, "500-503"]), "passed"),
                (at(f"{site.http}/old", contains="Café", status=200), "passed"),
                (at(f"{site.http}/up", status="200-499", verify=False), "answered 502, not 200-499"),
                (at(f"{site.http}/up", status=301), "passed"),
                (at(f"{site.http}/loop"), "redirected more than 5 times"),
                (at(f"{site.http}/away", status=200), "answered 301, not 200"),
                (at(f"{site.http}/private"), "answered 401, not 200-399"),
                (at(f"{site.http}/private".replace("//", f"//ann:{SECRET}@")), "passed"),
                (at(f"{site.http}/drip", contains="Café", timeout=1), "took more than 1 s"),
                (at(site.https), "was shown a certificate that is self-signed"),
                (at(site.http.replace("http", "https")), "could not agree on TLS"),
                (at(f"http://shop.test:{closed.getsockname()[1]}/{SECRET}"), "failed: Connection refused"),
            ]
        )
    assert site.names == {"shop.test"}
    monkeypatch.setenv("SSL_CERT_FILE", str(site.pem))
    other = at(site.https.replace("shop", "blog"))
    assert_reasons([(at(site.https), "passed"), (other, "was shown a certificate that is for another name")])


def test_certificates(site, tmp_path):
    ended = certificate(tmp_path / "old.pem", -1)
    served = {"certificate": site.https, "address": "127.0.0.1"}
    assert_reasons(
        [
            (served, "passed"),
            ({**served, "days": 31}, f"expires on {site.ends}"),
            ({"certificate": str(site.pem)}, "passed"),
            ({"certificate": str(tmp_path / "old.pem"), "days": 0}, f"expired on {ended}"),
            ({"certificate": __file__}, "found no certificate"),
            ({"certificate": str(tmp_path / SECRET)}, "failed: No such file or directory"),
        ]
    )


def test_disks(tmp_path):
    amounts = {"little": "1K", "share": "100%", "size": "9999 tb"}
    results = run_once({name: read_check({"disk": str(tmp_path), "free": free}) for name, free in amounts.items()})
    assert [result["ok"] for result in results.values()] == [True, False, False]
    assert results["size"]["reason"].endswith("free, less than 9999T")


def test_a_command_is_bounded_and_only_its_output_holds_its_words(tmp_path):
    results = assert_reasons(
        [
            ({"command": f"seq 100000; echo {SECRET} >&2; exit 3"}, "exited with 3"),
            ({"command": f"sleep 100 & echo $! > {tmp_path}/pid; wait", "timeout": 1}, "took more than 1 s"),
            ({"command": f"echo {SECRET}; sleep 100 &"}, "passed"),
            ({"command": "kill -9 $$"}, "was killed by signal 9"),
            ({"command": "true", "user": "no-such-user"}, "found no such user"),
        ]
    )
    assert (len(results[0]["output"]) <= 2000, results[0]["output"][-14:]) == (True, f"100000\n{SECRET}")
    assert "output" not in results[2]
    pid = int((tmp_path / "pid").read_text())
    with contextlib.suppress(FileNotFoundError):
        assert Path(f"/proc/{pid}/cmdline").read_text() == ""


def test_units(tmp_path, monkeypatch):
    now = int(time.monotonic() * 1e6)
    units = {"up": "loaded active 3 1", "down": "loaded failed 0 0", "typo": "not-found inactive 0 0"}
    for name, facts in {**units, "looping": f"loaded active 7 {now - 3_000_000}"}.items():
        keys = ("LoadState", "ActiveState", "NRestarts", "ActiveEnterTimestampMonotonic")
        (tmp_path / name).write_text("".join(f"{key}={value}\n" for key, value in zip(keys, facts.split())))
    for name, script in {"systemctl": f"cat {tmp_path}/$5", "journalctl": "echo SyntaxError"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    results = assert_reasons(
        [
            ({"unit": "up"}, "passed"),
            ({"unit": "down"}, "found the unit failed"),
            ({"unit": "typo"}, "found no such unit"),
            ({"unit": "looping"}, "found the unit just restarted after a crash"),
            ({"unit": "other"}, "could not ask systemd"),
        ]
    )
    assert results[1]["output"] == "SyntaxError"


def test_running_now_waits_for_a_start_and_never_passes_what_it_cannot_run(settings, tmp_path):
    assert run_now(settings.state, [], 0) == {"ok": True, "checks": {}}
    declare(settings, slow={"command": f"echo >> {tmp_path}/n; [ $(wc -l < {tmp_path}/n) -gt 2 ]"})
    assert [run_now(settings.state, [], wait)["ok"] for wait in (0, 60)] == [False, True]
    with pytest.raises(MotherError, match="no check is named slwo; the last highstate left: slow"):
        run_now(settings.state, ["slwo"], 0)
    with pytest.raises(MotherError, match="from 0 to 600"):
        run_now(settings.state, [], "1m")
    in_force.path(settings.state).write_text("{")
    with pytest.raises(MotherError, match="is damaged"):
        run_now(settings.state, [], 0)


def test_checks_outlast_a_move_and_a_suspension_but_not_the_key(settings):
    placement.note(settings.state, "staging")
    declare(settings, site={"command": "true"})
    placement.note(settings.state, "production")
    placement.note_failure(settings.state, Refusal(403, "tenant_suspended", ""))
    assert list(in_force.read(settings.state).checks()) == ["site"]
    placement.note_failure(settings.state, Refusal(401, "key_unknown", ""))
    assert not in_force.path(settings.state).exists()


def openings_in_a_day(passes):
    health, check, now, times = Health("command"), read_check({"command": "true"}), 0, []
    while now < 86400:
        before = health.status
        pause = health.take(check, {"ok": passes(now), "reason": "no"}, now, now)
        times += [now] if before != health.status == "failing" else []
        now += pause
    return times


def test_blips_open_nothing_and_a_lasting_failure_opens_once():
    assert openings_in_a_day(lambda now: now % 600 > 150) == []
    assert openings_in_a_day(lambda now: now < 600) == [780]


@pytest.mark.parametrize("period", [500, 1000, 4000, 10000])
def test_flapping_is_bounded(period):
    assert 2 <= len(openings_in_a_day(lambda now: now % period > 300)) <= 5


@pytest.fixture
def day(settings, service, client, monkeypatch):
    """Runs a monitor on a clock of its own. `day.ok` is what each check finds."""
    day = SimpleNamespace(now=0, ok=True, monitor=None)
    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: day.now, time=lambda: day.now))
    monkeypatch.setattr(monitor, "run_once", lambda due: {name: {"ok": day.ok, "reason": "no"} for name in due})
    service.routes["checks"] = lambda body: {}

    def reports(seconds, restart=False):
        day.monitor = monitor.Monitor(settings, client) if restart or not day.monitor else day.monitor
        service.requests.clear()
        for _ in range(seconds // 5):
            day.monitor.step()
            day.now += 5
        return [[check["status"] for check in body["checks"]] for _, body in service.requests]

    day.reports = reports
    return day


def test_only_changes_are_reported_through_restarts_outages_and_a_full_disk(settings, service, day, full_disk):
    assert day.reports(600) == []
    declare(settings, site={"command": "true"})
    assert day.reports(86400) == [["passing"]]
    day.ok, full_disk.on = False, True
    assert day.reports(600) == [["failing"]]
    full_disk.on = False
    assert day.reports(60) == []
    assert day.reports(600, restart=True) == [["failing"]]
    declare(settings, site={"command": "false"})
    assert day.reports(600) == []

    day.ok, service.routes["checks"] = True, lambda body: (503, {"code": "down"})
    assert 2 < len(day.reports(600)) < 30
    service.routes["checks"] = lambda body: {}
    assert day.reports(600) == [["passing"]]
    in_force.path(settings.state).write_text("{")
    assert day.reports(60) == [["failing"]]
    declare(settings)
    assert day.reports(600, restart=True) == [[]]


def test_a_first_run_names_causes_first_and_stays_short():
    def state(at, result, comment="", **changes):
        value = {"__id__": f"s{at}", "__run_num__": at, "result": result, "comment": comment, "changes": changes}
        return {f"cmd_|-s{at}_|-x_|-run": value}

    noise = "\n".join(map(str, range(3000)))
    states = {**state(2, False, "One or more requisite failed: s1"), **state(0, True, stdout=noise)}
    lines = summary({**states, **state(1, False, "Command run", stderr=f"{noise}\n\x1b[31mNo space")})
    assert lines[:2] == ["Failed: s1 (cmd.run)", "    Command run"]
    assert lines[-2:] == [
        "    No space",
        "Succeeded: 1 (changed=1). Failed: 2, of which 1 did not run for want of another.",
    ]
    assert len(lines) < 20
    assert summary(["Rendering failed"]) == ["Nothing was applied:", "    Rendering failed"]
