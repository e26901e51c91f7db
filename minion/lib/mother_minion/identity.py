"""The minion's key, and what the service said when it enrolled."""

from __future__ import annotations

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from . import disk
from .errors import MotherError


class Key:
    def __init__(self, path: Path) -> None:
        self.signature = disk.signature(path)
        try:
            key = serialization.load_pem_private_key(path.read_bytes(), None)
        except ValueError:
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise MotherError(f"{path} is not a P-256 key; restore it, or delete it and enrol again")
        self._key = key

    @classmethod
    def ensure(cls, path: Path) -> Key:
        if not path.exists():
            pem = ec.generate_private_key(ec.SECP256R1()).private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            )
            disk.write(path, pem)
        return cls(path)

    @property
    def fingerprint(self) -> str:
        der = self._key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return hashlib.sha256(der).hexdigest()

    def csr(self) -> str:
        from cryptography import x509  # Large, and an idle minion has no use for it.

        # The id is not the subject: it may pass a common name's 64 bytes, and the service does not read it here.
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Mother minion")])
        request = x509.CertificateSigningRequestBuilder().subject_name(subject).sign(self._key, hashes.SHA256())
        return request.public_bytes(serialization.Encoding.PEM).decode()

    def jwt(self, claims: dict[str, Any]) -> str:
        signed = b".".join(_base64url(json.dumps(part).encode()) for part in ({"alg": "ES256", "typ": "JWT"}, claims))
        r, s = utils.decode_dss_signature(self._key.sign(signed, ec.ECDSA(hashes.SHA256())))
        return (signed + b"." + _base64url(r.to_bytes(32, "big") + s.to_bytes(32, "big"))).decode()


def _base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


class Identity:
    """The files in the `pki` folder."""

    def __init__(self, folder: Path) -> None:
        self.key_path = folder / "key.pem"
        self.next_key_path = folder / "next-key.pem"
        self.enrolment_path = folder / "enrolment.json"
        self.ca_path = folder / "service-ca.pem"
        self.lock_path = folder / "lock"
        self._key: Key | None = None

    def enrolment(self) -> dict[str, Any]:
        found = disk.read_json(self.enrolment_path)
        if not isinstance(found, dict):
            raise MotherError("this minion is not enrolled with Mother; run install.sh with --token")
        return found

    def key(self) -> Key:
        """Follows the file, which another process may rotate."""
        if self._key is None or self._key.signature != disk.signature(self.key_path):
            try:
                self._key = Key(self.key_path)
            except FileNotFoundError:
                raise MotherError(f"{self.key_path} is missing; run install.sh with --token") from None
        return self._key

    def next_key(self) -> Key | None:
        """The key of a rotation that has begun. The service may or may not have taken it."""
        try:
            return Key(self.next_key_path)
        except FileNotFoundError:
            return None

    def promote(self, accepted: Key) -> None:
        with disk.locked(self.lock_path):
            waiting = self.next_key()
            if waiting and waiting.fingerprint == accepted.fingerprint:
                self.next_key_path.replace(self.key_path)
                disk.flush(self.key_path.parent)
