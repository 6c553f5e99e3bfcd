"""Models of apiextensions.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime
from typing import Any

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field


class CustomResourceColumnDefinition(Model):
    description: str | None = None
    format: str | None = None
    json_path: str = field()
    name: str = field()
    priority: int | None = None
    type: str = field()


class CustomResourceConversion(Model):
    strategy: str = field()
    webhook: WebhookConversion | None = None


class CustomResourceDefinition(Resource, api_version="apiextensions.k8s.io/v1", namespaced=False):
    spec: CustomResourceDefinitionSpec = field()
    status: CustomResourceDefinitionStatus = field()


class CustomResourceDefinitionCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    observed_generation: int | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class CustomResourceDefinitionNames(Model):
    categories: list[str] = field()
    kind: str = field()
    list_kind: str | None = None
    plural: str = field()
    short_names: list[str] = field()
    singular: str | None = None


class CustomResourceDefinitionSpec(Model):
    conversion: CustomResourceConversion | None = None
    group: str = field()
    names: CustomResourceDefinitionNames = field()
    preserve_unknown_fields: bool | None = None
    scope: str = field()
    versions: list[CustomResourceDefinitionVersion] = field()


class CustomResourceDefinitionStatus(Model):
    accepted_names: CustomResourceDefinitionNames = field()
    conditions: list[CustomResourceDefinitionCondition] = field()
    observed_generation: int | None = None
    stored_versions: list[str] = field()


class CustomResourceDefinitionVersion(Model):
    additional_printer_columns: list[CustomResourceColumnDefinition] = field()
    deprecated: bool | None = None
    deprecation_warning: str | None = None
    name: str = field()
    schema: CustomResourceValidation | None = None
    selectable_fields: list[SelectableField] = field()
    served: bool = field()
    storage: bool = field()
    subresources: CustomResourceSubresources | None = None


class CustomResourceSubresourceScale(Model):
    label_selector_path: str | None = None
    spec_replicas_path: str = field()
    status_replicas_path: str = field()


class CustomResourceSubresources(Model):
    scale: CustomResourceSubresourceScale | None = None
    status: dict[str, Any] = field()


class CustomResourceValidation(Model):
    open_api_v3_schema: JSONSchemaProps | None = field("openAPIV3Schema")


class ExternalDocumentation(Model):
    description: str | None = None
    url: str | None = None


class JSONSchemaProps(Model):
    ref: str | None = field("$ref")
    schema: str | None = field("$schema")
    additional_items: Any = field()
    additional_properties: Any = field()
    all_of: list[JSONSchemaProps] = field()
    any_of: list[JSONSchemaProps] = field()
    default: Any = field()
    definitions: dict[str, JSONSchemaProps] = field()
    dependencies: dict[str, Any] = field()
    description: str | None = None
    enum: list[Any] = field()
    example: Any = field()
    exclusive_maximum: bool | None = None
    exclusive_minimum: bool | None = None
    external_docs: ExternalDocumentation | None = None
    format: str | None = None
    id: str | None = None
    items: Any = field()
    max_items: int | None = None
    max_length: int | None = None
    max_properties: int | None = None
    maximum: float | None = None
    min_items: int | None = None
    min_length: int | None = None
    min_properties: int | None = None
    minimum: float | None = None
    multiple_of: float | None = None
    not_: JSONSchemaProps | None = None
    nullable: bool | None = None
    one_of: list[JSONSchemaProps] = field()
    pattern: str | None = None
    pattern_properties: dict[str, JSONSchemaProps] = field()
    properties: dict[str, JSONSchemaProps] = field()
    required: list[str] = field()
    title: str | None = None
    type: str | None = None
    unique_items: bool | None = None
    x_kubernetes_embedded_resource: bool | None = field("x-kubernetes-embedded-resource")
    x_kubernetes_int_or_string: bool | None = field("x-kubernetes-int-or-string")
    x_kubernetes_list_map_keys: list[str] = field("x-kubernetes-list-map-keys")
    x_kubernetes_list_type: str | None = field("x-kubernetes-list-type")
    x_kubernetes_map_type: str | None = field("x-kubernetes-map-type")
    x_kubernetes_preserve_unknown_fields: bool | None = field(
        "x-kubernetes-preserve-unknown-fields",
    )
    x_kubernetes_validations: list[ValidationRule] = field("x-kubernetes-validations")


class SelectableField(Model):
    json_path: str = field()


class ServiceReference(Model):
    name: str = field()
    namespace: str = field()
    path: str | None = None
    port: int | None = None


class ValidationRule(Model):
    field_path: str | None = None
    message: str | None = None
    message_expression: str | None = None
    optional_old_self: bool | None = None
    reason: str | None = None
    rule: str = field()


class WebhookClientConfig(Model):
    ca_bundle: bytes | None = None
    service: ServiceReference | None = None
    url: str | None = None


class WebhookConversion(Model):
    client_config: WebhookClientConfig | None = None
    conversion_review_versions: list[str] = field()
