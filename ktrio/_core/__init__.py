"""Errors, backoff, argument checks, keys, selectors, YAML and small tools. No network."""

from ktrio._core._batches import Batches
from ktrio._core._caller import check_trio, foreign_caller
from ktrio._core._checks import (
    check_callable,
    check_count,
    check_plain_function,
    check_seconds,
    check_type,
    describe_type,
)
from ktrio._core._conflicts import LostRace, retry_on_conflict
from ktrio._core._dns import DNS_LABEL, DNS_NAME, is_dns_label, is_dns_name
from ktrio._core._errors import (
    AlreadyExists,
    ApiError,
    ApiWarning,
    BadRequest,
    CertificateError,
    ConfigError,
    Conflict,
    CredentialError,
    DecodeError,
    ExecFailed,
    Expired,
    Forbidden,
    Invalid,
    KtrioError,
    LeadershipLost,
    ManifestError,
    NotFound,
    NotOwned,
    ServerError,
    TooLarge,
    TooManyRequests,
    TransportError,
    Unauthorized,
    UnknownResource,
    WaitFailed,
    api_error,
)
from ktrio._core._failures import (
    is_foreign,
    is_missing,
    is_refusal,
    is_transient,
    mark_foreign,
    suppress_missing,
)
from ktrio._core._keys import ObjectKey, key_of
from ktrio._core._notifier import Notice, Notifier
from ktrio._core._nursery import first_error, leaves, open_hidden_nursery
from ktrio._core._producer import Produced, Producer, Sink
from ktrio._core._publish import publish
from ktrio._core._retry import Retry
from ktrio._core._selectors import (
    field_term,
    label_term,
    label_terms,
    labels_match,
    parse_field_selector,
)
from ktrio._core._tasks import ClientTasks
from ktrio._core._text import printable
from ktrio._core._version import __version__
from ktrio._core._yaml import iter_documents, parse_documents, read_documents
from ktrio._core._yaml_output import yaml_document

__all__ = [
    "DNS_LABEL",
    "DNS_NAME",
    "AlreadyExists",
    "ApiError",
    "ApiWarning",
    "BadRequest",
    "Batches",
    "CertificateError",
    "ClientTasks",
    "ConfigError",
    "Conflict",
    "CredentialError",
    "DecodeError",
    "ExecFailed",
    "Expired",
    "Forbidden",
    "Invalid",
    "KtrioError",
    "LeadershipLost",
    "LostRace",
    "ManifestError",
    "NotFound",
    "NotOwned",
    "Notice",
    "Notifier",
    "ObjectKey",
    "Produced",
    "Producer",
    "Retry",
    "ServerError",
    "Sink",
    "TooLarge",
    "TooManyRequests",
    "TransportError",
    "Unauthorized",
    "UnknownResource",
    "WaitFailed",
    "__version__",
    "api_error",
    "check_callable",
    "check_count",
    "check_plain_function",
    "check_seconds",
    "check_trio",
    "check_type",
    "describe_type",
    "field_term",
    "first_error",
    "foreign_caller",
    "is_dns_label",
    "is_dns_name",
    "is_foreign",
    "is_missing",
    "is_refusal",
    "is_transient",
    "iter_documents",
    "key_of",
    "label_term",
    "label_terms",
    "labels_match",
    "leaves",
    "mark_foreign",
    "open_hidden_nursery",
    "parse_documents",
    "parse_field_selector",
    "printable",
    "publish",
    "read_documents",
    "retry_on_conflict",
    "suppress_missing",
    "yaml_document",
]
