"""The checks of an HTTP answer and of a certificate. They use no proxy."""

from __future__ import annotations

import base64
import contextlib
import datetime
import functools
import http.client
import os
import socket
import ssl
from typing import Iterator
from unicodedata import normalize
from urllib.parse import SplitResult, quote, unquote_to_bytes, urljoin, urlsplit

from .failed import Failed
from .spec import Check

_MAX_REDIRECTS = 5
_MAX_BYTES = 1 << 20
_GOOD = [[200, 399]]
#: The Salt Project's own Python does not know where a distribution keeps these.
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
#: By OpenSSL's codes, as its messages quote the host's name.
_DISTRUST = {10: "has expired", 18: "is self-signed", 62: "is for another name", 64: "is for another address"}


def check_http(check: Check) -> None:
    url = first = urlsplit(check["target"])
    expected = check["status"] or _GOOD
    wants_redirect = all(low >= 300 and high < 400 for low, high in expected)
    for _ in range(_MAX_REDIRECTS + 1):
        with _get(check, url, first) as response:
            status, location = response.status, response.getheader("Location")
            if 300 <= status < 400 and location and not wants_redirect:
                url = urlsplit(urljoin(url.geturl(), quote(location, "%/:?#[]@!$&'()*+,;=", "latin-1")))
                # Another host's health is not this machine's.
                if url.scheme in ("http", "https") and _host(url) == _host(first):
                    continue
            if not any(low <= status <= high for low, high in expected):
                ranges = " or ".join(str(low) if low == high else f"{low}-{high}" for low, high in expected)
                raise Failed(f"answered {status}, not {ranges}")
            if check["contains"] and not _contains(response.read(_MAX_BYTES), check["contains"]):
                raise Failed(f"answered {status} without the expected text")
            return
    raise Failed(f"redirected more than {_MAX_REDIRECTS} times")


def check_certificate(check: Check) -> None:
    from cryptography import x509  # It is slow to load.

    try:
        if check["target"].startswith("/"):
            with open(check["target"], "rb") as file:
                certificate = x509.load_pem_x509_certificate(file.read(_MAX_BYTES))
        else:
            with _connect(check, urlsplit(check["target"]), verify=False) as connection:
                served = connection.getpeercert(True) if isinstance(connection, ssl.SSLSocket) else None
            certificate = x509.load_der_x509_certificate(served or b"")
    except ValueError:
        raise Failed("found no certificate") from None
    utc = datetime.timezone.utc
    # Older releases of the library lack the first, and newer ones warn of the second.
    end = getattr(certificate, "not_valid_after_utc", None) or certificate.not_valid_after.replace(tzinfo=utc)
    left = end - datetime.datetime.now(utc)
    if left <= datetime.timedelta(days=check["days"]):
        raise Failed(f"{'expires' if left.total_seconds() > 0 else 'expired'} on {end:%Y-%m-%d}")


def _contains(body: bytes, text: str) -> bool:
    # An accent may be saved as one character or as two.
    return normalize("NFC", text) in normalize("NFC", body.decode(errors="replace"))


def _host(url: SplitResult) -> str:
    return (url.hostname or "").encode("idna").decode()


@functools.lru_cache(maxsize=None)
def _tls(verify: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if verify:
        context.load_default_certs()
        for bundle in filter(os.path.exists, _SYSTEM_BUNDLES):
            context.load_verify_locations(bundle)
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _connect(check: Check, url: SplitResult, verify: bool) -> socket.socket:
    secure = url.scheme == "https"
    try:
        connection = socket.create_connection((check["address"] or _host(url), url.port or (443 if secure else 80)))
        return _tls(verify).wrap_socket(connection, server_hostname=_host(url)) if secure else connection
    except socket.gaierror:
        raise Failed("could not resolve the host's name") from None
    except ssl.SSLCertVerificationError as error:
        raise Failed(f"was shown a certificate that {_DISTRUST.get(error.verify_code, 'is not trusted')}") from None
    except ssl.SSLError:
        raise Failed("could not agree on TLS") from None


@contextlib.contextmanager
def _get(check: Check, url: SplitResult, first: SplitResult) -> Iterator[http.client.HTTPResponse]:
    host = f"[{_host(url)}]" if ":" in _host(url) else _host(url)
    headers = {"Host": f"{host}:{url.port}" if url.port else host, "User-Agent": "mother-check", "Accept": "*/*"}
    # A redirect must not bring the password to another port in the clear.
    if first.username and (url.scheme == "https" or (url.scheme, url.port) == (first.scheme, first.port)):
        credentials = unquote_to_bytes(f"{first.username}:{first.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
    path = quote(url.path or "/", "%/:@!$&'()*+,;=") + (
        f"?{quote(url.query, '%/:@?!$&()*+,;=[]')}" if url.query else ""
    )
    with contextlib.closing(http.client.HTTPConnection(host)) as connection:
        connection.sock = _connect(check, url, check["verify"])
        try:
            connection.request("GET", path, headers=headers)
            yield connection.getresponse()
        except http.client.HTTPException:
            raise Failed("got no HTTP answer") from None
