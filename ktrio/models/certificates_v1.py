"""Models of certificates.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import meta_v1


class CertificateSigningRequest(Resource, api_version="certificates.k8s.io/v1", namespaced=False):
    spec: CertificateSigningRequestSpec = field()
    status: CertificateSigningRequestStatus = field()


class CertificateSigningRequestCondition(Model):
    last_transition_time: datetime | None = None
    last_update_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class CertificateSigningRequestSpec(Model):
    expiration_seconds: int | None = None
    extra: dict[str, list[str]] = field()
    groups: list[str] = field()
    request: bytes = field()
    signer_name: str = field()
    uid: str | None = None
    usages: list[str] = field()
    username: str | None = None


class CertificateSigningRequestStatus(Model):
    certificate: bytes | None = None
    conditions: list[CertificateSigningRequestCondition] = field()


class ClusterTrustBundle(Resource, api_version="certificates.k8s.io/v1", namespaced=False):
    spec: ClusterTrustBundleSpec = field()


class ClusterTrustBundleSpec(Model):
    signer_name: str | None = None
    trust_bundle: str = field()


class PodCertificateRequest(Resource, api_version="certificates.k8s.io/v1"):
    spec: PodCertificateRequestSpec = field()
    status: PodCertificateRequestStatus = field()


class PodCertificateRequestSpec(Model):
    max_expiration_seconds: int | None = None
    node_name: str = field()
    node_uid: str = field("nodeUID")
    pod_name: str = field()
    pod_uid: str = field("podUID")
    service_account_name: str = field()
    service_account_uid: str = field("serviceAccountUID")
    signer_name: str = field()
    stub_pkcs10_request: bytes = field("stubPKCS10Request")
    unverified_user_annotations: dict[str, str] = field()


class PodCertificateRequestStatus(Model):
    begin_refresh_at: datetime | None = None
    certificate_chain: str | None = None
    conditions: list[meta_v1.Condition] = field()
    not_after: datetime | None = None
    not_before: datetime | None = None
