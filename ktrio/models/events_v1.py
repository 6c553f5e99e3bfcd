"""Models of events.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import MicroTime, Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import core_v1


class Event(Resource, api_version="events.k8s.io/v1"):
    action: str | None = None
    deprecated_count: int | None = None
    deprecated_first_timestamp: datetime | None = None
    deprecated_last_timestamp: datetime | None = None
    deprecated_source: core_v1.EventSource = field()
    event_time: MicroTime | None = None
    note: str | None = None
    reason: str | None = None
    regarding: core_v1.ObjectReference = field()
    related: core_v1.ObjectReference | None = None
    reporting_controller: str | None = None
    reporting_instance: str | None = None
    series: EventSeries | None = None
    type: str | None = None


class EventSeries(Model):
    count: int = field()
    last_observed_time: MicroTime | None = None
