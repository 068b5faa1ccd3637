"""A certificate authority for tests."""

import datetime
import ipaddress
import secrets
import ssl
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, directory):
        self._directory = Path(directory)
        self._directory.mkdir(parents=True, exist_ok=True)
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"test authority {secrets.token_hex(4)}")
        signs = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        certificate = self._sign(self._name, self._key, -2, 365, x509.BasicConstraints(True, None), signs)
        self.ca_file = self._directory / "ca.pem"
        self.ca_file.write_bytes(certificate.public_bytes(_PEM))

    def issue(self, *names, stem="server", from_day=-1, to_day=90):
        """Writes a certificate for host names and addresses, and gives (cert_file, key_file)."""
        names = names or ("dns.test", "*.dns.test", "127.0.0.1", "::1")
        key = ec.generate_private_key(ec.SECP256R1())
        alternatives = x509.SubjectAlternativeName([_alternative(name) for name in names])
        certificate = self._sign(_name(names[0]), key, from_day, to_day, alternatives)
        cert_file, key_file = self._directory / f"{stem}.pem", self._directory / f"{stem}.key"
        key_file.write_bytes(
            key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        cert_file.write_bytes(certificate.public_bytes(_PEM))
        return cert_file, key_file

    def client_context(self, *protocols):
        context = ssl.create_default_context(cafile=self.ca_file)
        if protocols:
            context.set_alpn_protocols(protocols)
        return context

    def _sign(self, subject, key, from_day, to_day, *extensions):
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now + datetime.timedelta(days=from_day),
            not_valid_after=now + datetime.timedelta(days=to_day),
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(
                extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            )
        return builder.sign(self._key, hashes.SHA256())


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _alternative(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
