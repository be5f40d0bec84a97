"""PayPal's webhook signature: RSA over the delivery's id and time, the webhook's id and a CRC."""

import base64
import threading
import zlib
from datetime import UTC, datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

_making_key = threading.Lock()


@cache
def _new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def _key() -> rsa.RSAPrivateKey:
    """One for the process, made on first use, as it takes longer than a test does."""
    with _making_key:
        return _new_key()


@cache
def certificate() -> bytes:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Refund Desk simulator")])
    builder = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=_key().public_key(),
        serial_number=1,
        not_valid_before=datetime(2000, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(2200, 1, 1, tzinfo=UTC),
    )
    return builder.sign(_key(), hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def sign(transmission_id: str, time: str, webhook_id: str, body: bytes) -> str:
    message = f"{transmission_id}|{time}|{webhook_id}|{zlib.crc32(body)}".encode()
    return base64.b64encode(_key().sign(message, padding.PKCS1v15(), hashes.SHA256())).decode()
