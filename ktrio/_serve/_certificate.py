"""A serving certificate that follows its files."""

import hashlib
import logging
import ssl
from pathlib import Path

from ktrio._core import ConfigError, printable

logger = logging.getLogger("ktrio")


class Certificate:
    """`tls.crt` and `tls.key` in a folder, which is how a Secret of the TLS type is mounted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = folder / "tls.crt", folder / "tls.key"
        self._seen = self._fingerprint()
        self._context = self._load()

    def context(self) -> ssl.SSLContext:
        """For a new connection: the files as they are now, or else the last pair that worked."""
        # Taken before loading, so that a change in the middle of that is seen next time.
        seen = self._fingerprint()
        if seen != self._seen:
            self._seen = seen
            try:
                self._context = self._load()
            except ConfigError as error:
                logger.warning("serve: keeping the earlier certificate: %s", error)
            else:
                logger.info("serve: read a new certificate from %s", printable(str(self._folder)))
        return self._context

    def _fingerprint(self) -> bytes | None:
        # The content, since the kubelet changes neither file: it swaps a link above them.
        try:
            return hashlib.sha256(b"".join(file.read_bytes() for file in self._files)).digest()
        except OSError:
            return None

    def _load(self) -> ssl.SSLContext:
        try:
            # With no password, OpenSSL would ask the terminal for that of an encrypted key.
            return server_context(*self._files, password=b"")
        except OSError as error:
            hint = "they must be a PEM certificate and its unencrypted key: "
            reason = f"{hint if isinstance(error, ssl.SSLError) else ''}{error}"
            message = f"cannot use tls.crt and tls.key in {self._folder}: {reason}"
            raise ConfigError(printable(message)) from error


def server_context(certificate: Path, key: Path, password: bytes) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    # Not HTTP/2, which would send all of an API server's calls to one replica.
    context.set_alpn_protocols(["http/1.1"])
    context.load_cert_chain(certificate, key, password)
    return context
