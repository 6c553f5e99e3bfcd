"""Models of authentication.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field


class BoundObjectReference(Model):
    api_version: str | None = None
    kind: str | None = None
    name: str | None = None
    uid: str | None = None


class SelfSubjectReview(Resource, api_version="authentication.k8s.io/v1", namespaced=False):
    status: SelfSubjectReviewStatus = field()


class SelfSubjectReviewStatus(Model):
    user_info: UserInfo = field()


class TokenRequest(Resource, api_version="authentication.k8s.io/v1", addressable=False):
    spec: TokenRequestSpec = field()
    status: TokenRequestStatus = field()


class TokenRequestSpec(Model):
    attestations: dict[str, list[str]] = field()
    audiences: list[str] = field()
    bound_object_ref: BoundObjectReference | None = None
    expiration_seconds: int | None = None


class TokenRequestStatus(Model):
    expiration_timestamp: datetime | None = None
    token: str = field(secret=True)


class TokenReview(Resource, api_version="authentication.k8s.io/v1", namespaced=False):
    spec: TokenReviewSpec = field()
    status: TokenReviewStatus = field()


class TokenReviewSpec(Model):
    audiences: list[str] = field()
    token: str | None = field(secret=True)


class TokenReviewStatus(Model):
    audiences: list[str] = field()
    authenticated: bool | None = None
    error: str | None = None
    user: UserInfo = field()


class UserInfo(Model):
    extra: dict[str, list[str]] = field()
    groups: list[str] = field()
    uid: str | None = None
    username: str | None = None
