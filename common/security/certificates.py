"""Makes the cluster's CA and the certificates that servers present. All values are PEM."""

from __future__ import annotations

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


def new_ca() -> tuple[bytes, bytes]:
    """A CA's certificate and its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name("Howdah cluster CA")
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
    certificate = (
        _certificate(name, key, name, key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(serialization.Encoding.PEM), _pem(key)


def new_identity(
    ca_pem: bytes, ca_key_pem: bytes, hosts: Iterable[str] = (), *, is_client: bool = False
) -> bytes:
    """A server's certificate followed by its key. Only other people's clients need `hosts`."""
    names = [_host_name(host) for host in (TLS_NAME, *hosts)]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, *[ExtendedKeyUsageOID.CLIENT_AUTH] * is_client]
    # etcd takes a client's common name for a user's, and warns of it on every request.
    kind = NameOID.ORGANIZATION_NAME if is_client else NameOID.COMMON_NAME
    ca = x509.load_pem_x509_certificate(ca_pem)
    ca_key = serialization.load_pem_private_key(ca_key_pem, password=None)
    assert isinstance(ca_key, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _certificate(_name(TLS_NAME, kind), key, ca.subject, ca_key)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    return certificate.public_bytes(serialization.Encoding.PEM) + _pem(key)


def names_all(identity_pem: bytes, hosts: Iterable[str]) -> bool:
    extensions = x509.load_pem_x509_certificate(identity_pem).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return all(_host_name(host) in names for host in hosts)


def new_throwaway() -> tuple[bytes, bytes]:
    """What to trust and what to present, for a server that may not hold the cluster's key."""
    ca_pem, ca_key_pem = new_ca()
    return ca_pem, new_identity(ca_pem, ca_key_pem)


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
