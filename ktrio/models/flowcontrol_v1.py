"""Models of flowcontrol.apiserver.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field


class ExemptPriorityLevelConfiguration(Model):
    lendable_percent: int | None = None
    nominal_concurrency_shares: int | None = None


class FlowDistinguisherMethod(Model):
    type: str = field()


class FlowSchema(Resource, api_version="flowcontrol.apiserver.k8s.io/v1", namespaced=False):
    spec: FlowSchemaSpec = field()
    status: FlowSchemaStatus = field()


class FlowSchemaCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str | None = None
    type: str | None = None


class FlowSchemaSpec(Model):
    distinguisher_method: FlowDistinguisherMethod | None = None
    matching_precedence: int | None = None
    priority_level_configuration: PriorityLevelConfigurationReference = field()
    rules: list[PolicyRulesWithSubjects] = field()


class FlowSchemaStatus(Model):
    conditions: list[FlowSchemaCondition] = field()


class GroupSubject(Model):
    name: str = field()


class LimitResponse(Model):
    queuing: QueuingConfiguration | None = None
    type: str = field()


class LimitedPriorityLevelConfiguration(Model):
    borrowing_limit_percent: int | None = None
    lendable_percent: int | None = None
    limit_response: LimitResponse = field()
    nominal_concurrency_shares: int | None = None


class NonResourcePolicyRule(Model):
    non_resource_urls: list[str] = field("nonResourceURLs")
    verbs: list[str] = field()


class PolicyRulesWithSubjects(Model):
    non_resource_rules: list[NonResourcePolicyRule] = field()
    resource_rules: list[ResourcePolicyRule] = field()
    subjects: list[Subject] = field()


class PriorityLevelConfiguration(
    Resource,
    api_version="flowcontrol.apiserver.k8s.io/v1",
    namespaced=False,
):
    spec: PriorityLevelConfigurationSpec = field()
    status: PriorityLevelConfigurationStatus = field()


class PriorityLevelConfigurationCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str | None = None
    type: str | None = None


class PriorityLevelConfigurationReference(Model):
    name: str = field()


class PriorityLevelConfigurationSpec(Model):
    exempt: ExemptPriorityLevelConfiguration | None = None
    limited: LimitedPriorityLevelConfiguration | None = None
    type: str = field()


class PriorityLevelConfigurationStatus(Model):
    conditions: list[PriorityLevelConfigurationCondition] = field()


class QueuingConfiguration(Model):
    hand_size: int | None = None
    queue_length_limit: int | None = None
    queues: int | None = None


class ResourcePolicyRule(Model):
    api_groups: list[str] = field()
    cluster_scope: bool | None = None
    namespaces: list[str] = field()
    resources: list[str] = field()
    verbs: list[str] = field()


class ServiceAccountSubject(Model):
    name: str = field()
    namespace: str = field()


class Subject(Model):
    group: GroupSubject | None = None
    kind: str = field()
    service_account: ServiceAccountSubject | None = None
    user: UserSubject | None = None


class UserSubject(Model):
    name: str = field()
