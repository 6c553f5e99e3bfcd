"""The webhooks' certificates, as their Secret holds them, and the steps of renewal. No I/O."""

import ipaddress
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Self

import attrs
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_AUTHORITY_LIFE, _SERVING_LIFE = timedelta(days=3650), timedelta(days=365)
#: For an API server whose clock is behind.
_BACKDATED = timedelta(hours=1)
_PEM = serialization.Encoding.PEM
_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


@attrs.frozen(repr=False, eq=False)
class Pair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @classmethod
    def read(cls, data: Mapping[str, bytes], name: str) -> Self:
        certificate = x509.load_pem_x509_certificate(data[f"{name}.crt"])
        key = serialization.load_pem_private_key(data[f"{name}.key"], None)
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise ValueError("the key is of another type")
        if key.public_key() != certificate.public_key():
            raise ValueError("the key is not that of the certificate")
        return cls(certificate, key)

    def pems(self, password: bytes | None = None) -> tuple[bytes, bytes]:
        """The certificate and the key."""
        encryption: serialization.KeySerializationEncryption = serialization.NoEncryption()
        if password:
            encryption = serialization.BestAvailableEncryption(password)
        key = self.key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption)
        return self.certificate.public_bytes(_PEM), key

    def is_older_than(self, seconds: float) -> bool:
        """One from the future counts too: a wrong clock made it."""
        age = datetime.now(UTC) - self.certificate.not_valid_before_utc
        return not timedelta() <= age < _BACKDATED + timedelta(seconds=seconds)


@attrs.frozen(repr=False, eq=False)
class Certificates:
    authority: Pair
    serving: Pair
    #: Trusted already, so that every API server knows it before it signs anything.
    next: Pair | None = None
    #: Trusted still, since a replica may yet serve what they signed.
    former: Sequence[x509.Certificate] = ()

    @classmethod
    def new(cls, hosts: Iterable[str], trusted: Iterable[bytes]) -> Self:
        """`trusted` are the bundles in force, for whoever serves at present."""
        former: dict[x509.Certificate, None] = {}
        for bundle in trusted:
            with suppress(ValueError):
                former |= dict.fromkeys(x509.load_pem_x509_certificates(bundle))
        authority = _new_authority()
        return cls(authority, _new_serving(authority, hosts), None, tuple(former))

    @classmethod
    def read(cls, data: Mapping[str, bytes]) -> Self | None:
        """`None` if anything is missing or damaged."""
        with suppress(KeyError, ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
            authority, serving = Pair.read(data, "ca"), Pair.read(data, "tls")
            serving.certificate.verify_directly_issued_by(authority.certificate)
            next = Pair.read(data, "next") if data.get("next.crt") else None
            former = data.get("former.crt")
            return cls(
                authority, serving, next, x509.load_pem_x509_certificates(former) if former else ()
            )
        return None

    def data(self) -> dict[str, bytes]:
        """With every key, since an apply would leave one that a restore has written."""
        data = {"former.crt": _joined(self.former)}
        for name, pair in [("ca", self.authority), ("tls", self.serving), ("next", self.next)]:
            data[f"{name}.crt"], data[f"{name}.key"] = pair.pems() if pair else (b"", b"")
        return data

    @property
    def bundle(self) -> bytes:
        """The same before and after `with_next_in_use`, so that step waits for no API server."""
        pairs = filter(None, [self.authority, self.next])
        return _joined([*self.former, *(pair.certificate for pair in pairs)])

    def is_trusted_by(self, bundle: bytes) -> bool:
        return _joined([self.authority.certificate]) in bundle

    def covers(self, hosts: Iterable[str]) -> bool:
        extensions = self.serving.certificate.extensions
        names = (e.value for e in extensions if isinstance(e.value, x509.SubjectAlternativeName))
        return set(map(_name_of, hosts)) <= {name for each in names for name in each}

    def renewed(self, hosts: Iterable[str]) -> Self:
        return attrs.evolve(self, serving=_new_serving(self.authority, hosts))

    def with_next(self) -> Self:
        return attrs.evolve(self, next=_new_authority())

    def with_next_in_use(self, hosts: Iterable[str]) -> Self:
        assert self.next is not None
        former = (*self.former, self.authority.certificate)
        return type(self)(self.next, _new_serving(self.next, hosts), None, former)

    def without_former(self) -> Self:
        return attrs.evolve(self, former=())


def _joined(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(_PEM) for certificate in certificates)


def _name_of(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _new_authority() -> Pair:
    usage = x509.KeyUsage(**{usage: usage in ("key_cert_sign", "crl_sign") for usage in _USAGES})
    return _issue(None, _AUTHORITY_LIFE, [x509.BasicConstraints(ca=True, path_length=0), usage], [])


def _new_serving(authority: Pair, hosts: Iterable[str]) -> Pair:
    others = [
        x509.SubjectAlternativeName(map(_name_of, sorted(hosts))),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key()),
    ]
    critical = [x509.BasicConstraints(ca=False, path_length=None)]
    return _issue(authority, _SERVING_LIFE, critical, others)


def _issue(
    issuer: Pair | None,
    life: timedelta,
    critical: Iterable[x509.ExtensionType],
    others: Iterable[x509.ExtensionType],
) -> Pair:
    key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
    # Authorities in one bundle are told apart by their names.
    name = "ktrio webhooks" if issuer else f"ktrio authority {serial:x}"
    subject, now = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]), datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=issuer.certificate.subject if issuer else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=serial,
    )
    builder = builder.not_valid_before(now - _BACKDATED).not_valid_after(now + life)
    for extension in critical:
        builder = builder.add_extension(extension, critical=True)
    for extension in [*others, x509.SubjectKeyIdentifier.from_public_key(key.public_key())]:
        builder = builder.add_extension(extension, critical=False)
    return Pair(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)
