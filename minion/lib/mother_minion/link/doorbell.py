"""MQTT, as a doorbell only: the minion subscribes to its own topic and publishes nothing."""

from __future__ import annotations

import json
import logging
import ssl
import threading
import time
from typing import Any, Callable
from urllib.parse import urlsplit

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from .. import disk
from ..backoff import Backoff
from ..client import Client
from ..errors import MotherError

log = logging.getLogger(__name__)

#: Seconds. Under the idle time after which common NAT gateways drop a connection.
_KEEPALIVE = 120
_HANDSHAKE = 10
_STEADY = 30
#: What one sync may carry.
_MOST_TICKETS = 20
_LONGEST_TICKET = 2000


class Doorbell:
    def __init__(self, client: Client, ring: Callable[[], None], lost: Callable[[], None]) -> None:
        self.subscribed = False
        #: Those that rings have brought, until a sync has been answered. The service makes up for any that are lost.
        self.tickets: list[str] = []
        self._client = client
        self._ring = ring
        self._lost = lost
        self._wanted: str | None = None
        self._retry = threading.Event()
        self._backoff = Backoff(1, 300)

    def follow(self, broker_id: str | None, recovered: bool) -> None:
        """Takes what a sync said. A new broker, or a service that is back, is worth trying at once."""
        changed, self._wanted = broker_id != self._wanted, broker_id
        if changed or (recovered and not self.subscribed):
            self._backoff.reset()
            self._retry.set()

    def run(self) -> None:
        while True:
            self._retry.wait(self._backoff.next() if self._wanted else None)
            self._retry.clear()
            if self._wanted:
                self._try_ports(self._wanted)

    def _try_ports(self, wanted: str) -> None:
        try:
            broker = self._client.call("GET", "self").get("broker") or {}
        except MotherError as error:
            log.debug("No broker to try: %s", error)
            return
        for port in broker.get("ports", []):
            began = time.monotonic()
            try:
                self._listen(broker, port, wanted)
            except (OSError, ValueError) as error:
                log.info("No MQTT on port %s: %s", port["port"], error)
            if self.subscribed:
                self.subscribed = False
                self._lost()
                # Two machines with one key push each other off; that must not become a tight loop.
                if time.monotonic() - began > _STEADY:
                    self._backoff.reset()
                return

    def _listen(self, broker: dict[str, Any], port: dict[str, Any], wanted: str) -> None:
        def on_subscribe(_client: Any, _data: Any, _mid: int, reasons: list[Any], _properties: Any) -> None:
            if not any(reason.is_failure for reason in reasons):
                log.info("Listening for Mother's doorbell on port %s", port["port"])
                self.subscribed = True
                self._ring()

        connection = mqtt.Client(CallbackAPIVersion.VERSION2, broker["clientId"], reconnect_on_failure=False)
        connection.on_connect = lambda *_: self._subscribe(connection, broker["topic"])
        connection.on_subscribe = on_subscribe
        connection.on_message = lambda _client, _data, message: self._hear(message.payload)
        connection.tls_set_context(self._tls(broker, port.get("alpn")))
        host = broker.get("host") or urlsplit(self._client.transport.url).hostname or ""
        deadline = time.monotonic() + 2 * _HANDSHAKE
        connection.connect(host, port["port"], _KEEPALIVE)
        try:
            while self._wanted == wanted and (self.subscribed or time.monotonic() < deadline):
                if connection.loop(timeout=2) != mqtt.MQTT_ERR_SUCCESS:
                    break
        finally:
            connection.disconnect()

    def _hear(self, payload: bytes | bytearray) -> None:
        try:
            ticket = json.loads(payload)["ticket"]
        except (ValueError, KeyError, TypeError):
            ticket = None
        if isinstance(ticket, str) and len(ticket) <= _LONGEST_TICKET and len(self.tickets) < _MOST_TICKETS:
            self.tickets.append(ticket)
        self._ring()

    @staticmethod
    def _subscribe(connection: mqtt.Client, topic: str) -> None:
        connection.subscribe(topic, qos=1)

    def _tls(self, broker: dict[str, Any], alpn: str | None) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.sslsocket_class = _PromptSocket
        context.load_verify_locations(cadata=broker["ca"])
        # The ssl module takes a certificate only from a file.
        identity = self._client.identity
        certificate = identity.key_path.with_name("broker-certificate.pem")
        # Not written again, so that a minion with a full disk still hears the doorbell.
        if not certificate.exists() or certificate.read_bytes() != broker["certificate"].encode():
            disk.write(certificate, broker["certificate"].encode(), durable=False)
        context.load_cert_chain(certificate, identity.key_path)
        if alpn:
            context.set_alpn_protocols([alpn])
        return context


class _PromptSocket(ssl.SSLSocket):
    """paho gives the handshake as long as the keep-alive: too long to wait on a port that swallows it."""

    def do_handshake(self, block: bool = False) -> None:
        self.settimeout(_HANDSHAKE)
        super().do_handshake(block)
