"""Models of resource.k8s.io/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime
from typing import Any

from ktrio._model import Model, Quantity, Resource
from ktrio._model import builtin_field as field
from ktrio.models import core_v1, meta_v1


class AllocatedDeviceStatus(Model):
    conditions: list[meta_v1.Condition] = field()
    data: Any = field()
    device: str = field()
    driver: str = field()
    network_data: NetworkDeviceData | None = None
    pool: str = field()
    share_id: str | None = field("shareID")


class AllocationResult(Model):
    allocation_timestamp: datetime | None = None
    devices: DeviceAllocationResult = field()
    node_selector: core_v1.NodeSelector | None = None


class CELDeviceSelector(Model):
    expression: str = field()


class CapacityRequestPolicy(Model):
    default: Quantity | None = None
    valid_range: CapacityRequestPolicyRange | None = None
    valid_values: list[Quantity] = field()


class CapacityRequestPolicyRange(Model):
    max: Quantity | None = None
    min: Quantity | None = None
    step: Quantity | None = None


class CapacityRequirements(Model):
    requests: dict[str, Quantity] = field()


class Counter(Model):
    value: Quantity | None = None


class CounterSet(Model):
    counters: dict[str, Counter] = field()
    name: str = field()


class Device(Model):
    all_nodes: bool | None = None
    allow_multiple_allocations: bool | None = None
    attributes: dict[str, DeviceAttribute] = field()
    binding_conditions: list[str] = field()
    binding_failure_conditions: list[str] = field()
    binds_to_node: bool | None = None
    capacity: dict[str, DeviceCapacity] = field()
    consumes_counters: list[DeviceCounterConsumption] = field()
    name: str = field()
    node_allocatable_resources: dict[str, NodeAllocatableResource] = field()
    node_name: str | None = None
    node_selector: core_v1.NodeSelector | None = None
    taints: list[DeviceTaint] = field()


class DeviceAllocationConfiguration(Model):
    opaque: OpaqueDeviceConfiguration | None = None
    requests: list[str] = field()
    source: str = field()


class DeviceAllocationResult(Model):
    config: list[DeviceAllocationConfiguration] = field()
    results: list[DeviceRequestAllocationResult] = field()


class DeviceAttribute(Model):
    bool_: bool | None = None
    bools: list[bool] = field()
    int_: int | None = None
    ints: list[int] = field()
    string: str | None = None
    strings: list[str] = field()
    version: str | None = None
    versions: list[str] = field()


class DeviceCapacity(Model):
    request_policy: CapacityRequestPolicy | None = None
    value: Quantity | None = None


class DeviceClaim(Model):
    config: list[DeviceClaimConfiguration] = field()
    constraints: list[DeviceConstraint] = field()
    requests: list[DeviceRequest] = field()


class DeviceClaimConfiguration(Model):
    opaque: OpaqueDeviceConfiguration | None = None
    requests: list[str] = field()


class DeviceClass(Resource, api_version="resource.k8s.io/v1", namespaced=False):
    spec: DeviceClassSpec = field()


class DeviceClassConfiguration(Model):
    opaque: OpaqueDeviceConfiguration | None = None


class DeviceClassSpec(Model):
    config: list[DeviceClassConfiguration] = field()
    extended_resource_name: str | None = None
    selectors: list[DeviceSelector] = field()


class DeviceConstraint(Model):
    distinct_attribute: str | None = None
    match_attribute: str | None = None
    requests: list[str] = field()


class DeviceCounterConsumption(Model):
    compatibility_groups: list[str] = field()
    counter_set: str = field()
    counters: dict[str, Counter] = field()


class DeviceDerivedAttribute(Model):
    expression: str = field()
    name: str = field()


class DeviceRequest(Model):
    exactly: ExactDeviceRequest | None = None
    first_available: list[DeviceSubRequest] = field()
    name: str = field()


class DeviceRequestAllocationResult(Model):
    admin_access: bool | None = None
    binding_conditions: list[str] = field()
    binding_failure_conditions: list[str] = field()
    consumed_capacity: dict[str, Quantity] = field()
    device: str = field()
    driver: str = field()
    pool: str = field()
    request: str = field()
    share_id: str | None = field("shareID")
    skip_node_operations: list[str] = field()
    tolerations: list[DeviceToleration] = field()


class DeviceSelector(Model):
    cel: CELDeviceSelector | None = None


class DeviceSubRequest(Model):
    allocation_mode: str | None = None
    capacity: CapacityRequirements | None = None
    count: int | None = None
    derived_attributes: list[DeviceDerivedAttribute] = field()
    device_class_name: str = field()
    name: str = field()
    selectors: list[DeviceSelector] = field()
    tolerations: list[DeviceToleration] = field()


class DeviceTaint(Model):
    effect: str = field()
    key: str = field()
    time_added: datetime | None = None
    value: str | None = None


class DeviceTaintRule(Resource, api_version="resource.k8s.io/v1", namespaced=False):
    spec: DeviceTaintRuleSpec = field()
    status: DeviceTaintRuleStatus = field()


class DeviceTaintRuleSpec(Model):
    device_selector: DeviceTaintSelector | None = None
    taint: DeviceTaint = field()


class DeviceTaintRuleStatus(Model):
    conditions: list[meta_v1.Condition] = field()


class DeviceTaintSelector(Model):
    device: str | None = None
    driver: str | None = None
    pool: str | None = None


class DeviceToleration(Model):
    effect: str | None = None
    key: str | None = None
    operator: str | None = None
    toleration_seconds: int | None = None
    value: str | None = None


class ExactDeviceRequest(Model):
    admin_access: bool | None = None
    allocation_mode: str | None = None
    capacity: CapacityRequirements | None = None
    count: int | None = None
    derived_attributes: list[DeviceDerivedAttribute] = field()
    device_class_name: str = field()
    selectors: list[DeviceSelector] = field()
    tolerations: list[DeviceToleration] = field()


class NetworkDeviceData(Model):
    hardware_address: str | None = None
    interface_name: str | None = None
    ips: list[str] = field()


class NodeAllocatableMapping(Model):
    capacity_key: str | None = None
    capacity_multiplier: Quantity | None = None
    device_multiplier: Quantity | None = None


class NodeAllocatableOverhead(Model):
    per_container: Quantity | None = None
    per_pod: Quantity | None = None


class NodeAllocatableResource(Model):
    mapping: NodeAllocatableMapping | None = None
    overhead: NodeAllocatableOverhead | None = None


class OpaqueDeviceConfiguration(Model):
    driver: str = field()
    parameters: Any = field()


class ResourceClaim(Resource, api_version="resource.k8s.io/v1"):
    spec: ResourceClaimSpec = field()
    status: ResourceClaimStatus = field()


class ResourceClaimConsumerReference(Model):
    api_group: str | None = None
    name: str = field()
    resource: str = field()
    uid: str = field()


class ResourceClaimSpec(Model):
    devices: DeviceClaim = field()


class ResourceClaimStatus(Model):
    allocation: AllocationResult | None = None
    devices: list[AllocatedDeviceStatus] = field()
    reserved_for: list[ResourceClaimConsumerReference] = field()


class ResourceClaimTemplate(Resource, api_version="resource.k8s.io/v1"):
    spec: ResourceClaimTemplateSpec = field()


class ResourceClaimTemplateSpec(Model):
    metadata: meta_v1.ObjectMeta = field()
    spec: ResourceClaimSpec = field()


class ResourcePool(Model):
    generation: int = field()
    name: str = field()
    resource_slice_count: int = field()


class ResourceSlice(Resource, api_version="resource.k8s.io/v1", namespaced=False):
    spec: ResourceSliceSpec = field()


class ResourceSliceSpec(Model):
    all_nodes: bool | None = None
    devices: list[Device] = field()
    driver: str = field()
    node_name: str | None = None
    node_selector: core_v1.NodeSelector | None = None
    partition_type_attribute: str | None = None
    per_device_node_selection: bool | None = None
    pool: ResourcePool = field()
    shared_counters: list[CounterSet] = field()
    skip_node_operations: list[str] = field()
