"""HTTP with keep-alive, timeouts and proxies, and with failures sorted into outages and refusals."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
from pathlib import Path
from typing import Any, Iterable, Iterator
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter

from . import PROTOCOL, VERSION
from .errors import Intercepted, Outage, Pending, Refusal

#: Seconds to connect, and to wait for a byte. API Gateway itself gives up after 29 s.
TIMEOUT = (5.0, 30.0)
#: Seconds. A firewall may silently forget an idle connection, and a request on it would wait out the whole timeout.
_MAX_IDLE = 60
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_HEADERS = {
    **requests.utils.default_headers(),
    "Mother-Protocol": str(PROTOCOL),
    "User-Agent": f"mother-minion/{VERSION}",
}


class ClockSkew(Refusal):
    now: float


def _host(url: str) -> str:
    return urlsplit(url if "://" in url else f"//{url}").netloc.rpartition("@")[2]


class Transport:
    def __init__(self, url: str, ca: Path | None = None, proxy: str | None = None) -> None:
        self.url = url.rstrip("/")
        self._ca = ca
        self._proxy = proxy
        self._local = threading.local()

    def resolve(self, url: str) -> str:
        return self.url + url if url.startswith("/") else urljoin(self.url + "/", url)

    def send(
        self,
        method: str,
        url: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: dict[str, str] | None = None,
        stream: bool = False,
        timeout: tuple[float, float] = TIMEOUT,
    ) -> requests.Response:
        """Gives a 2xx response, or raises."""
        url = self.resolve(url)
        with self._outages(url):
            request = requests.PreparedRequest()
            request.prepare(method, url, {**_HEADERS, **(headers or {})}, data=body)
            # A session would add redirects, cookies and a ~/.netrc, which would replace Authorization.
            response = self._adapter().send(
                request, timeout=timeout, verify=self._trust(url), proxies=self._proxies(url)
            )
            if not stream:
                _ = response.content  # Reading it frees the connection, and may fail too.
            if not 200 <= response.status_code < 300:
                raise self._failure(url, response)
        return response

    def json(self, response: requests.Response) -> dict[str, Any]:
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            raise Outage(f"the answer from {self.url} is not Mother's; check the address and any proxy")
        return answer

    def download(self, url: str) -> Iterator[bytes]:
        with self.send("GET", url, stream=True) as response, self._outages(self.resolve(url)):
            yield from response.iter_content(1 << 20)

    @contextlib.contextmanager
    def _outages(self, url: str) -> Iterator[None]:
        try:
            yield
        except requests.RequestException as error:
            # The library's message has the whole URL, and a signed URL is a secret.
            cause = re.search(r"\[(?:Errno -?\d+|SSL[^\]]*)\] ([^'\"()]+)", str(error))
            reason = cause.group(1).strip() if cause else type(error).__name__
            raise Outage(f"cannot reach {self._name(url)}: {reason}") from None

    def _failure(self, url: str, response: requests.Response) -> Exception:
        status = response.status_code
        problem = self._problem(response)
        wait = response.headers.get("Retry-After", "")
        retry_after = min(int(wait), 60) if wait.isdecimal() else 0
        passing = status in (408, 429) or status >= 500
        if problem is None:
            # Only S3's code is taken from the body, which may repeat a signed URL.
            code = re.search(r"<Code>(\w{1,60})</Code>", response.text)
            message = f"a request to {self._name(url)} got {status} {code.group(1) if code else response.reason}"
            if passing:
                return Outage(message, retry_after)
            return Intercepted(f"{message}, which is not Mother's own answer; if it lasts, check the address and proxy")
        detail = str(problem.get("detail") or f"{self.url} answered {status} {response.reason}")
        if problem["code"] == "pillar_pending":
            return Pending(detail)
        if passing:
            state = "refused for now" if problem["code"] == "quota_exceeded" else "is unavailable"
            return Outage(f"{self._name(url)} {state}: {detail}", retry_after)
        if problem["code"] == "clock_skew" and "now" in problem:
            skew = ClockSkew(status, "clock_skew", detail)
            skew.now = float(problem["now"])
            return skew
        return Refusal(status, str(problem["code"]), detail)

    def _problem(self, response: requests.Response) -> dict[str, Any] | None:
        """The service's own account of a failure. None if something in between has answered."""
        if not response.headers.get("Content-Type", "").startswith("application/problem+json"):
            return None
        with contextlib.suppress(Outage):
            problem = self.json(response)
            if "code" in problem:
                return problem
        return None

    def _name(self, url: str) -> str:
        """Whom a request goes to, without the secrets that a signed URL or a proxy's may hold."""
        name = f"Mother at {self.url}" if url.startswith(self.url + "/") else f"the file store at {_host(url)}"
        proxy = requests.utils.select_proxy(url, self._proxies(url))
        return f"{name} through the proxy {_host(proxy)}" if proxy else name

    def _adapter(self) -> HTTPAdapter:
        # A connection belongs to one thread of one process.
        if getattr(self._local, "pid", None) != os.getpid():
            self._local.adapter, self._local.pid = HTTPAdapter(), os.getpid()
        kept: HTTPAdapter = self._local.adapter
        now = time.monotonic()
        if now - getattr(self._local, "used", now) > _MAX_IDLE:
            kept.close()
        self._local.used = now
        return kept

    def _trust(self, url: str) -> str | bool:
        if self._ca and urlsplit(url).netloc == urlsplit(self.url).netloc and self._ca.exists():
            return str(self._ca)
        return next((path for path in _SYSTEM_BUNDLES if os.path.exists(path)), True)

    def _proxies(self, url: str) -> dict[str, str]:
        if self._proxy:
            return {"http": self._proxy, "https": self._proxy}
        if urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost"):
            return {}
        return dict(requests.utils.get_environ_proxies(url))
