"""A Kubernetes client for Trio, with watches that never silently lose a change."""

from ktrio import conditions, notices
from ktrio._api import (
    Client,
    Collection,
    Manifest,
    ObjectList,
    apply_all,
    connect,
    load_manifests,
)
from ktrio._config import Config, ExecPlugin, Impersonation, load_config
from ktrio._errors import (
    AlreadyExists,
    ApiError,
    ApiWarning,
    BadRequest,
    CertificateError,
    ConfigError,
    Conflict,
    CredentialError,
    DecodeError,
    Expired,
    Forbidden,
    Invalid,
    KtrioError,
    LeadershipLost,
    ManifestError,
    NotFound,
    ServerError,
    TooManyRequests,
    TransportError,
    Unauthorized,
    UnknownResource,
    WaitFailed,
)
from ktrio._runtime._controller import run_controller
from ktrio._runtime._dispatch import dispatch
from ktrio._runtime._election import lead
from ktrio._runtime._finalizers import add_finalizer, remove_finalizer
from ktrio._runtime._informer import Informer, open_informer
from ktrio._runtime._objects import set_condition, set_owner
from ktrio._runtime._queue import WorkQueue
from ktrio._runtime._recorder import record_event
from ktrio._runtime._subscription import Subscription
from ktrio._runtime._triggers import generation_changed
from ktrio._runtime._wait import wait_for
from ktrio._transport._retry import Retry
from ktrio._version import __version__
from ktrio._watch import Event, EventType, Marker, MarkerType, Watch, WatchStatistics, watch
from ktrio.models import (
    MicroTime,
    Model,
    Object,
    Quantity,
    Resource,
    crd_for,
    field,
    from_dict,
    to_dict,
)
from ktrio.models._registry import ResourceType

__all__ = [
    "AlreadyExists",
    "ApiError",
    "ApiWarning",
    "BadRequest",
    "CertificateError",
    "Client",
    "Collection",
    "Config",
    "ConfigError",
    "Conflict",
    "CredentialError",
    "DecodeError",
    "Event",
    "EventType",
    "ExecPlugin",
    "Expired",
    "Forbidden",
    "Impersonation",
    "Informer",
    "Invalid",
    "KtrioError",
    "LeadershipLost",
    "Manifest",
    "ManifestError",
    "Marker",
    "MarkerType",
    "MicroTime",
    "Model",
    "NotFound",
    "Object",
    "ObjectList",
    "Quantity",
    "Resource",
    "ResourceType",
    "Retry",
    "ServerError",
    "Subscription",
    "TooManyRequests",
    "TransportError",
    "Unauthorized",
    "UnknownResource",
    "WaitFailed",
    "Watch",
    "WatchStatistics",
    "WorkQueue",
    "__version__",
    "add_finalizer",
    "apply_all",
    "conditions",
    "connect",
    "crd_for",
    "dispatch",
    "field",
    "from_dict",
    "generation_changed",
    "lead",
    "load_config",
    "load_manifests",
    "notices",
    "open_informer",
    "record_event",
    "remove_finalizer",
    "run_controller",
    "set_condition",
    "set_owner",
    "to_dict",
    "wait_for",
    "watch",
]
