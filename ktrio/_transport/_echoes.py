"""Take secrets out of what the server says about a write, since it quotes what it refuses."""

import re
from typing import Any

from ktrio._model import SentSecrets
from ktrio._transport._call import Call

QUOTED = r'"(?:\\.|[^"\\])*"'
# A value in one cause's message: text, a number, or JSON or Go up to its last bracket.
_VALUE = rf"{QUOTED}|[\w.+-]+(?=: |$)|[\w.&*()\[\] ]*[{{\[].*[}}\])](?=: |$)"
_LABEL = r"(?:Invalid|Unsupported|Duplicate) value: "
_ECHO = (
    rf'(?s)({_LABEL}|must be of type [\w-]+: (?!"null"))(?:{_VALUE}|.*)'
    rf"|(, got |error found in |(?=map\[))(?:{QUOTED}|.*)"
)
_MAX_ECHO = 200
# These quote only names, which a secret may well equal: a user's name, and a field manager's.
_ECHO_NOTHING = ("NotFound", "AlreadyExists", "Conflict")


def _secrets_of(call: Call) -> SentSecrets:
    assert call.body is not None
    if call.resource is not None:
        return SentSecrets(call.resource.api_version, call.resource.kind, call.body)
    is_secret = "secrets" in call.path.partition("?")[0].split("/")
    return SentSecrets("v1", "Secret" if is_secret else "", call.body)


def _hide(text: str, secrets: SentSecrets, field: str = "") -> str:
    # A patch that is refused is quoted with the whole object, annotations and all.
    if field == "patch" or secrets.may_be_in(field):
        text = re.sub(_ECHO, r"\1\2<hidden>", text)
    return secrets.scrub(text)


def _shorten(text: str) -> str:
    """What is wrong with a value comes after it."""

    def cut(echo: re.Match[str]) -> str:
        return echo[0] if len(echo[0]) <= _MAX_ECHO else echo[0][:_MAX_ECHO] + "..."

    return re.sub(rf"(?s){_LABEL}(?:{_VALUE})", cut, text)


def text_without_secrets(call: Call, text: str) -> str:
    return text if call.body is None or not text else _hide(text, _secrets_of(call))


def hide_secrets(call: Call, status: dict[str, Any]) -> None:
    """Change a Status in place. Each cause keeps its field, and its words after the value."""
    if call.body is None or status.get("reason") in _ECHO_NOTHING:
        return
    secrets, message = _secrets_of(call), str(status.get("message") or "")
    details = status.get("details")
    causes = details.get("causes") if isinstance(details, dict) else None
    shown = {}
    for cause in causes if isinstance(causes, list) else ():
        if isinstance(cause, dict) and isinstance(said := cause.get("message"), str) and said:
            cause["message"] = _hide(said, secrets, str(cause.get("field") or ""))
            # Two fields may have the same message, and only one of them be secret.
            if said not in shown or cause["message"] != said:
                shown[said] = _shorten(cause["message"])
    # The message repeats the causes.
    pattern = "|".join(map(re.escape, sorted(shown, key=len, reverse=True)))
    parts = re.split(f"({pattern})", message) if shown else [message]
    status["message"] = "".join(shown.get(part) or _hide(part, secrets) for part in parts)
