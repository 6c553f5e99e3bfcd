"""A cluster's certificates, keys and kubeconfig files."""

import base64
import datetime
import secrets
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from ktrio.testing._errors import needs_extra

with needs_extra():
    import trustme
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


class Credentials:
    """Makes fresh secrets and writes them into `folder`, which only its owner may read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.admin_token = secrets.token_hex(24)
        ca = trustme.CA()
        serving = ca.issue_cert("127.0.0.1", "::1", "localhost", "kubernetes.default.svc")
        self._client_ca = trustme.CA()
        self._ca_data = base64.b64encode(ca.cert_pem.bytes()).decode()
        self.ca_file = self._write("ca.crt", ca.cert_pem.bytes())

        self.client_context = ssl.create_default_context(cafile=self.ca_file)
        self.server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.configure_cert(self.server_context)

        signing_key = _key_pem(ec.generate_private_key(ec.SECP256R1()))
        files = {
            "tls-cert-file": serving.cert_chain_pems[0].bytes(),
            "tls-private-key-file": serving.private_key_pem.bytes(),
            "client-ca-file": self._client_ca.cert_pem.bytes(),
            "service-account-key-file": signing_key,
            "service-account-signing-key-file": signing_key,
            "token-auth-file": f"{self.admin_token},admin,admin,system:masters\n".encode(),
        }
        self.apiserver_args = [f"--{flag}={self._write(flag, files[flag])}" for flag in files]
        self.serving_args = [arg for arg in self.apiserver_args if arg.startswith("--tls-")]
        self.signing_key_file = folder / "service-account-signing-key-file"
        self.serving_certificate_file = folder / "tls-cert-file"
        self.serving_key_file = folder / "tls-private-key-file"

        # A CA of its own, so that no user's certificate opens a node.
        kubelet_ca = trustme.CA()
        pair = kubelet_ca.issue_cert("kube-apiserver").private_key_and_cert_chain_pem.bytes()
        pair_file = self._write("kubelet-client.pem", pair)
        self.kubelet_client_ca_file = self._write("kubelet-ca.crt", kubelet_ca.cert_pem.bytes())
        self.kubelet_client_context = ssl.create_default_context(cafile=self.ca_file)
        self.kubelet_client_context.load_cert_chain(pair_file)
        self.kubelet_args = [
            f"--kubelet-client-certificate={pair_file}",
            f"--kubelet-client-key={pair_file}",
            f"--kubelet-certificate-authority={self.ca_file}",
        ]

        # Another, since whoever can write to etcd is the cluster's master, and can run a pod.
        etcd_ca = trustme.CA()
        etcd_ca_file = self._write("etcd-ca.crt", etcd_ca.cert_pem.bytes())
        # One pair for both ends: etcd's JSON gateway shows the server's certificate as a client.
        pair = etcd_ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.bytes()
        pair_file = self._write("etcd.pem", pair)
        self.etcd_client_context = ssl.create_default_context(cafile=etcd_ca_file)
        self.etcd_client_context.load_cert_chain(pair_file)
        settings = {
            "cert-file": pair_file,
            "key-file": pair_file,
            "trusted-ca-file": etcd_ca_file,
            "client-cert-auth": "true",
        }
        self.etcd_args = [
            f"--{side}{flag}={value}" for side in ("", "peer-") for flag, value in settings.items()
        ]
        self.apiserver_args += [
            f"--etcd-cafile={etcd_ca_file}",
            f"--etcd-certfile={pair_file}",
            f"--etcd-keyfile={pair_file}",
        ]

    def client_certificate(self, user: str, groups: Iterable[str]) -> tuple[bytes, bytes]:
        # trustme cannot write several organizations, which is how Kubernetes spells groups.
        subject = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
        subject.append(x509.NameAttribute(NameOID.COMMON_NAME, user))
        ca_key = serialization.load_pem_private_key(self._client_ca.private_key_pem.bytes(), None)
        assert isinstance(ca_key, ec.EllipticCurvePrivateKey)
        key = ec.generate_private_key(ec.SECP256R1())
        now = datetime.datetime.now(datetime.UTC)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name(subject))
            .issuer_name(x509.load_pem_x509_certificate(self._client_ca.cert_pem.bytes()).subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(hours=1))
            .not_valid_after(now + datetime.timedelta(days=365))
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
            .sign(ca_key, hashes.SHA256())
        )
        return certificate.public_bytes(serialization.Encoding.PEM), _key_pem(key)

    def kubeconfig(self, url: str, user: str, token: str, namespace: str | None = None) -> Path:
        cluster = {"server": url, "certificate-authority-data": self._ca_data}
        context = {"cluster": "ktrio", "user": user, "namespace": namespace or "default"}
        return self._write_kubeconfig(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "ktrio",
                "clusters": [{"name": "ktrio", "cluster": cluster}],
                "contexts": [{"name": "ktrio", "context": context}],
                "users": [{"name": user, "user": {"token": token}}],
            }
        )

    def redirect(self, kubeconfig: Path, old_url: str, new_url: str) -> Path:
        """A copy of a kubeconfig that names another address for the cluster."""
        try:
            config = yaml.safe_load(kubeconfig.read_bytes())
            ours = [c["cluster"] for c in config["clusters"] if c["cluster"]["server"] == old_url]
        except (yaml.YAMLError, LookupError, TypeError):
            ours = []  # not chained: YAML's message quotes the file, tokens and all
        if not ours:
            raise ValueError(f"{kubeconfig} is not a kubeconfig for the cluster at {old_url}")
        for cluster in ours:
            cluster["server"] = new_url
        return self._write_kubeconfig(config)

    def _write_kubeconfig(self, config: dict[str, Any]) -> Path:
        text = yaml.safe_dump(config, sort_keys=False)
        return self._write(f"kubeconfig-{secrets.token_hex(6)}", text.encode())

    def _write(self, name: str, content: bytes) -> Path:
        path = self._folder / name
        path.touch(mode=0o600)
        path.write_bytes(content)
        return path


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
