"""Makes the cluster's CA and the certificates that servers present. All values are PEM."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from howdah.common.security.credentials import TLS_NAME

_LIFETIME = timedelta(days=3650)
_CLOCK_SKEW = timedelta(days=1)
_CERTIFICATE_MARK = b"-----BEGIN CERTIFICATE-----"


def new_ca() -> tuple[bytes, bytes]:
    """A CA's certificate and its key."""
    key, name = ec.generate_private_key(ec.SECP256R1()), _new_ca_name()
    return _ca_certificate(name, key, name, key), _pem(key)


def succeed_ca(ca_pem: bytes, ca_key_pem: bytes) -> tuple[bytes, bytes]:
    """Both CAs' certificates, and the new one's key. A CA in mid-succession stays as it is.

    With the key goes the old CA's endorsement of the new. Servers present that too, so whoever
    trusts only the old CA goes on working.
    """
    if _CERTIFICATE_MARK in ca_key_pem:
        return ca_pem, ca_key_pem
    old, old_key = _load_ca(ca_pem, ca_key_pem)
    key, name = ec.generate_private_key(ec.SECP256R1()), _new_ca_name()
    both = _ca_certificate(name, key, name, key) + old.public_bytes(serialization.Encoding.PEM)
    return both, _pem(key) + _ca_certificate(name, key, old.subject, old_key)


def drop_old_ca(ca_pem: bytes, ca_key_pem: bytes) -> tuple[bytes, bytes]:
    ca, key = _load_ca(ca_pem, ca_key_pem)
    return ca.public_bytes(serialization.Encoding.PEM), _pem(key)


def new_identity(
    ca_pem: bytes, ca_key_pem: bytes, hosts: Iterable[str] = (), *, is_client: bool = False
) -> bytes:
    """A server's certificate followed by its key. Only other people's clients need `hosts`."""
    names = [_host_name(host) for host in (TLS_NAME, *hosts)]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, *[ExtendedKeyUsageOID.CLIENT_AUTH] * is_client]
    # etcd takes a client's common name for a user's, and warns of it on every request.
    kind = NameOID.ORGANIZATION_NAME if is_client else NameOID.COMMON_NAME
    ca, ca_key = _load_ca(ca_pem, ca_key_pem)
    _, mark, endorsement = ca_key_pem.partition(_CERTIFICATE_MARK)
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _certificate(_name(TLS_NAME, kind), key, ca.subject, ca_key)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    return certificate.public_bytes(serialization.Encoding.PEM) + mark + endorsement + _pem(key)


def names_all(identity_pem: bytes, hosts: Iterable[str]) -> bool:
    extensions = x509.load_pem_x509_certificate(identity_pem).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return all(_host_name(host) in names for host in hosts)


def new_throwaway() -> tuple[bytes, bytes]:
    """What to trust and what to present, for a server that may not hold the cluster's key."""
    ca_pem, ca_key_pem = new_ca()
    return ca_pem, new_identity(ca_pem, ca_key_pem)


def _load_ca(
    ca_pem: bytes, ca_key_pem: bytes
) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
    key = serialization.load_pem_private_key(ca_key_pem, password=None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    trusted = x509.load_pem_x509_certificates(ca_pem)
    return next(ca for ca in trusted if ca.public_key() == key.public_key()), key


def _new_ca_name() -> x509.Name:
    return _name(f"Howdah cluster CA {os.urandom(4).hex()}")  # Unlike its predecessor's.


def _ca_certificate(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    issuer_key: ec.EllipticCurvePrivateKey,
) -> bytes:
    signs_certificates = x509.KeyUsage(
        key_cert_sign=True,
        crl_sign=True,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        _certificate(subject, key, issuer, issuer_key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=1), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(issuer_key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def _certificate(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    issuer: x509.Name,
    issuer_key: ec.EllipticCurvePrivateKey,
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key())
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(issuer_id, critical=False)
    )


def _name(text: str, kind: x509.ObjectIdentifier = NameOID.COMMON_NAME) -> x509.Name:
    return x509.Name([x509.NameAttribute(kind, text)])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
