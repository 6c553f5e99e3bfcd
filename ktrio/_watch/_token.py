"""Resume tokens. The format is a promise to users: see "Token format" in docs/resuming.md."""

import hashlib
from typing import Any

import attrs
import msgspec

from ktrio._client import MALFORMED
from ktrio._watch._position import Position

_MAGIC = b"ktrio-resume"
#: Format 1 holds one payload. Format 2 holds a list of them, one for each namespace.
_FORMATS = (b"1", b"2")


class _Payload(msgspec.Struct, rename="camel"):
    collection: dict[str, str] | None
    server: str
    resource_version: str | None
    list_version: str | None
    objects: dict[str, str] | None


@attrs.frozen
class Token:
    #: `None` if it was made before discovery had named the collection; it then knows no object.
    collection: dict[str, str] | None
    server: str
    position: Position

    def encode(self) -> bytes:
        return encode_tokens([self])

    @classmethod
    def decode(cls, data: Any) -> "Token":
        """Of a watch of one namespace, or of all."""
        token, *others = decode_tokens(data)
        if others:
            raise ValueError("the resume token is for several namespaces")
        return token


def encode_tokens(tokens: list[Token]) -> bytes:
    payloads = [
        _Payload(
            t.collection, t.server, t.position.version, t.position.list_version, t.position.objects
        )
        for t in tokens
    ]
    format, content = (1, payloads[0]) if len(payloads) == 1 else (2, payloads)
    body = msgspec.json.encode(content)
    return b"%s %d %s\n%s" % (_MAGIC, format, _digest(body), body)


def decode_tokens(data: Any) -> list[Token]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise ValueError(f"a resume token is bytes, not {type(data).__name__}")
    head, _, body = bytes(data).partition(b"\n")
    words = head.split()
    if len(words) < 2 or words[0] != _MAGIC or not words[1].isdigit():
        raise ValueError("this is not a ktrio resume token")
    has_format = f"has format {words[1].decode():.20}"
    if words[1] not in _FORMATS:
        raise ValueError(
            f"the resume token {has_format}, which this release of ktrio does not know"
        )
    body = body.strip()  # an editor or a shell may have added a line end
    if words[2:] != [_digest(body)]:
        raise ValueError(
            f"the resume token is damaged: it {has_format}, and its checksum does not match"
        )
    try:
        payloads = msgspec.json.decode(
            b"[%s]" % body if words[1] == b"1" else body, type=list[_Payload]
        )
    except (*MALFORMED, RecursionError) as error:
        raise ValueError(f"the resume token is damaged: {error}") from None
    if not payloads or any(p.resource_version is None and p.objects is None for p in payloads):
        raise ValueError("the resume token is damaged: it has neither a version nor objects")
    return [
        Token(p.collection, p.server, Position(p.resource_version, p.objects, p.list_version))
        for p in payloads
    ]


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def fingerprint(text: str) -> str:
    return _digest(text.encode(errors="replace"))[:16].decode()
