"""Models of admissionregistration.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import meta_v1


class ApplyConfiguration(Model):
    expression: str | None = None


class AuditAnnotation(Model):
    key: str = field()
    value_expression: str = field()


class ExpressionWarning(Model):
    field_ref: str = field()
    warning: str = field()


class JSONPatch(Model):
    expression: str | None = None


class MatchCondition(Model):
    expression: str = field()
    name: str = field()


class MatchResources(Model):
    exclude_resource_rules: list[NamedRuleWithOperations] = field()
    match_policy: str | None = None
    namespace_selector: meta_v1.LabelSelector | None = None
    object_selector: meta_v1.LabelSelector | None = None
    resource_rules: list[NamedRuleWithOperations] = field()


class MutatingAdmissionPolicy(
    Resource,
    api_version="admissionregistration.k8s.io/v1",
    namespaced=False,
):
    spec: MutatingAdmissionPolicySpec = field()


class MutatingAdmissionPolicyBinding(
    Resource,
    api_version="admissionregistration.k8s.io/v1",
    namespaced=False,
):
    spec: MutatingAdmissionPolicyBindingSpec = field()


class MutatingAdmissionPolicyBindingSpec(Model):
    match_resources: MatchResources | None = None
    param_ref: ParamRef | None = None
    policy_name: str | None = None


class MutatingAdmissionPolicySpec(Model):
    failure_policy: str | None = None
    match_conditions: list[MatchCondition] = field()
    match_constraints: MatchResources | None = None
    mutations: list[Mutation] = field()
    param_kind: ParamKind | None = None
    reinvocation_policy: str | None = None
    variables: list[Variable] = field()


class MutatingWebhook(Model):
    admission_review_versions: list[str] = field()
    client_config: WebhookClientConfig = field()
    failure_policy: str | None = None
    match_conditions: list[MatchCondition] = field()
    match_policy: str | None = None
    name: str = field()
    namespace_selector: meta_v1.LabelSelector | None = None
    object_selector: meta_v1.LabelSelector | None = None
    reinvocation_policy: str | None = None
    rules: list[RuleWithOperations] = field()
    side_effects: str = field()
    timeout_seconds: int | None = None


class MutatingWebhookConfiguration(
    Resource,
    api_version="admissionregistration.k8s.io/v1",
    namespaced=False,
):
    webhooks: list[MutatingWebhook] = field()


class Mutation(Model):
    apply_configuration: ApplyConfiguration | None = None
    json_patch: JSONPatch | None = None
    patch_type: str = field()


class NamedRuleWithOperations(Model):
    api_groups: list[str] = field()
    api_versions: list[str] = field()
    operations: list[str] = field()
    resource_names: list[str] = field()
    resources: list[str] = field()
    scope: str | None = None


class ParamKind(Model):
    api_version: str | None = None
    kind: str | None = None


class ParamRef(Model):
    name: str | None = None
    namespace: str | None = None
    parameter_not_found_action: str | None = None
    selector: meta_v1.LabelSelector | None = None


class RuleWithOperations(Model):
    api_groups: list[str] = field()
    api_versions: list[str] = field()
    operations: list[str] = field()
    resources: list[str] = field()
    scope: str | None = None


class ServiceReference(Model):
    name: str = field()
    namespace: str = field()
    path: str | None = None
    port: int | None = None


class TypeChecking(Model):
    expression_warnings: list[ExpressionWarning] = field()


class ValidatingAdmissionPolicy(
    Resource,
    api_version="admissionregistration.k8s.io/v1",
    namespaced=False,
):
    spec: ValidatingAdmissionPolicySpec = field()
    status: ValidatingAdmissionPolicyStatus = field()


class ValidatingAdmissionPolicyBinding(
    Resource,
    api_version="admissionregistration.k8s.io/v1",
    namespaced=False,
):
    spec: ValidatingAdmissionPolicyBindingSpec = field()


class ValidatingAdmissionPolicyBindingSpec(Model):
    match_resources: MatchResources | None = None
    param_ref: ParamRef | None = None
    policy_name: str | None = None
    validation_actions: list[str] = field()


class ValidatingAdmissionPolicySpec(Model):
    audit_annotations: list[AuditAnnotation] = field()
    failure_policy: str | None = None
    match_conditions: list[MatchCondition] = field()
    match_constraints: MatchResources | None = None
    param_kind: ParamKind | None = None
    validations: list[Validation] = field()
    variables: list[Variable] = field()


class ValidatingAdmissionPolicyStatus(Model):
    conditions: list[meta_v1.Condition] = field()
    observed_generation: int | None = None
    type_checking: TypeChecking | None = None


class ValidatingWebhook(Model):
    admission_review_versions: list[str] = field()
    client_config: WebhookClientConfig = field()
    failure_policy: str | None = None
    match_conditions: list[MatchCondition] = field()
    match_policy: str | None = None
    name: str = field()
    namespace_selector: meta_v1.LabelSelector | None = None
    object_selector: meta_v1.LabelSelector | None = None
    rules: list[RuleWithOperations] = field()
    side_effects: str = field()
    timeout_seconds: int | None = None


class ValidatingWebhookConfiguration(
    Resource,
    api_version="admissionregistration.k8s.io/v1",
    namespaced=False,
):
    webhooks: list[ValidatingWebhook] = field()


class Validation(Model):
    expression: str = field()
    message: str | None = None
    message_expression: str | None = None
    reason: str | None = None


class Variable(Model):
    expression: str = field()
    name: str = field()


class WebhookClientConfig(Model):
    ca_bundle: bytes | None = None
    service: ServiceReference | None = None
    url: str | None = None
