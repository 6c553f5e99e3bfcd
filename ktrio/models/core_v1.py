"""Models of v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import MicroTime, Model, Quantity, Resource
from ktrio._model import builtin_field as field
from ktrio.models import meta_v1


class AWSElasticBlockStoreVolumeSource(Model):
    fs_type: str | None = None
    partition: int | None = None
    read_only: bool | None = None
    volume_id: str = field("volumeID")


class Affinity(Model):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAntiAffinity | None = None


class AppArmorProfile(Model):
    localhost_profile: str | None = None
    type: str = field()


class AttachedVolume(Model):
    device_path: str = field()
    name: str = field()


class AzureDiskVolumeSource(Model):
    caching_mode: str | None = None
    disk_name: str = field()
    disk_uri: str = field("diskURI")
    fs_type: str | None = None
    kind: str | None = None
    read_only: bool | None = None


class AzureFilePersistentVolumeSource(Model):
    read_only: bool | None = None
    secret_name: str = field()
    secret_namespace: str | None = None
    share_name: str = field()


class AzureFileVolumeSource(Model):
    read_only: bool | None = None
    secret_name: str = field()
    share_name: str = field()


class Binding(Resource, api_version="v1"):
    target: ObjectReference = field()


class CSIPersistentVolumeSource(Model):
    controller_expand_secret_ref: SecretReference | None = None
    controller_publish_secret_ref: SecretReference | None = None
    driver: str = field()
    fs_type: str | None = None
    node_expand_secret_ref: SecretReference | None = None
    node_publish_secret_ref: SecretReference | None = None
    node_stage_secret_ref: SecretReference | None = None
    read_only: bool | None = None
    volume_attributes: dict[str, str] = field()
    volume_handle: str = field()


class CSIVolumeSource(Model):
    driver: str = field()
    fs_type: str | None = None
    node_publish_secret_ref: LocalObjectReference | None = None
    read_only: bool | None = None
    volume_attributes: dict[str, str] = field()


class Capabilities(Model):
    add: list[str] = field()
    drop: list[str] = field()


class CephFSPersistentVolumeSource(Model):
    monitors: list[str] = field()
    path: str | None = None
    read_only: bool | None = None
    secret_file: str | None = None
    secret_ref: SecretReference | None = None
    user: str | None = None


class CephFSVolumeSource(Model):
    monitors: list[str] = field()
    path: str | None = None
    read_only: bool | None = None
    secret_file: str | None = None
    secret_ref: LocalObjectReference | None = None
    user: str | None = None


class CinderPersistentVolumeSource(Model):
    fs_type: str | None = None
    read_only: bool | None = None
    secret_ref: SecretReference | None = None
    volume_id: str = field("volumeID")


class CinderVolumeSource(Model):
    fs_type: str | None = None
    read_only: bool | None = None
    secret_ref: LocalObjectReference | None = None
    volume_id: str = field("volumeID")


class ClientIPConfig(Model):
    timeout_seconds: int | None = None


class ClusterTrustBundleProjection(Model):
    label_selector: meta_v1.LabelSelector | None = None
    name: str | None = None
    optional: bool | None = None
    path: str = field()
    signer_name: str | None = None
    user: int | None = None


class ComponentCondition(Model):
    error: str | None = None
    message: str | None = None
    status: str = field()
    type: str = field()


class ComponentStatus(Resource, api_version="v1", namespaced=False):
    conditions: list[ComponentCondition] = field()


class ConfigMap(Resource, api_version="v1"):
    binary_data: dict[str, bytes] = field()
    data: dict[str, str] = field()
    immutable: bool | None = None


class ConfigMapEnvSource(Model):
    name: str | None = None
    optional: bool | None = None


class ConfigMapKeySelector(Model):
    key: str = field()
    name: str | None = None
    optional: bool | None = None


class ConfigMapNodeConfigSource(Model):
    kubelet_config_key: str = field()
    name: str = field()
    namespace: str = field()
    resource_version: str | None = None
    uid: str | None = None


class ConfigMapProjection(Model):
    items: list[KeyToPath] = field()
    name: str | None = None
    optional: bool | None = None


class ConfigMapVolumeSource(Model):
    default_mode: int | None = None
    default_user: int | None = None
    items: list[KeyToPath] = field()
    name: str | None = None
    optional: bool | None = None


class Container(Model):
    args: list[str] = field()
    command: list[str] = field()
    env: list[EnvVar] = field()
    env_from: list[EnvFromSource] = field()
    image: str | None = None
    image_pull_policy: str | None = None
    lifecycle: Lifecycle | None = None
    liveness_probe: Probe | None = None
    name: str = field()
    ports: list[ContainerPort] = field()
    readiness_probe: Probe | None = None
    resize_policy: list[ContainerResizePolicy] = field()
    resources: ResourceRequirements = field()
    restart_policy: str | None = None
    restart_policy_rules: list[ContainerRestartRule] = field()
    security_context: SecurityContext | None = None
    startup_probe: Probe | None = None
    stdin: bool | None = None
    stdin_once: bool | None = None
    termination_message_path: str | None = None
    termination_message_policy: str | None = None
    tty: bool | None = None
    volume_devices: list[VolumeDevice] = field()
    volume_mounts: list[VolumeMount] = field()
    working_dir: str | None = None


class ContainerExtendedResourceRequest(Model):
    container_name: str = field()
    request_name: str = field()
    resource_name: str = field()


class ContainerImage(Model):
    names: list[str] = field()
    size_bytes: int | None = None


class ContainerPort(Model):
    container_port: int = field()
    host_ip: str | None = field("hostIP")
    host_port: int | None = None
    name: str | None = None
    protocol: str | None = None


class ContainerResizePolicy(Model):
    resource_name: str = field()
    restart_policy: str = field()


class ContainerRestartRule(Model):
    action: str = field()
    exit_codes: ContainerRestartRuleOnExitCodes | None = None


class ContainerRestartRuleOnExitCodes(Model):
    operator: str = field()
    values: list[int] = field()


class ContainerState(Model):
    running: ContainerStateRunning | None = None
    terminated: ContainerStateTerminated | None = None
    waiting: ContainerStateWaiting | None = None


class ContainerStateRunning(Model):
    started_at: datetime | None = None


class ContainerStateTerminated(Model):
    container_id: str | None = field("containerID")
    exit_code: int = field()
    finished_at: datetime | None = None
    message: str | None = None
    reason: str | None = None
    signal: int | None = None
    started_at: datetime | None = None


class ContainerStateWaiting(Model):
    message: str | None = None
    reason: str | None = None


class ContainerStatus(Model):
    allocated_resources: dict[str, Quantity] = field()
    allocated_resources_status: list[ResourceStatus] = field()
    container_id: str | None = field("containerID")
    image: str = field()
    image_id: str = field("imageID")
    last_state: ContainerState = field()
    name: str = field()
    ready: bool = field()
    resources: ResourceRequirements | None = None
    restart_count: int = field()
    started: bool | None = None
    state: ContainerState = field()
    stop_signal: str | None = None
    user: ContainerUser | None = None
    volume_mounts: list[VolumeMountStatus] = field()


class ContainerUser(Model):
    linux: LinuxContainerUser | None = None


class DaemonEndpoint(Model):
    port: int = field("Port")


class DownwardAPIProjection(Model):
    items: list[DownwardAPIVolumeFile] = field()


class DownwardAPIVolumeFile(Model):
    field_ref: ObjectFieldSelector | None = None
    mode: int | None = None
    path: str = field()
    resource_field_ref: ResourceFieldSelector | None = None
    user: int | None = None


class DownwardAPIVolumeSource(Model):
    default_mode: int | None = None
    default_user: int | None = None
    items: list[DownwardAPIVolumeFile] = field()


class EmptyDirVolumeSource(Model):
    medium: str | None = None
    mode: int | None = None
    size_limit: Quantity | None = None


class EndpointAddress(Model):
    hostname: str | None = None
    ip: str = field()
    node_name: str | None = None
    target_ref: ObjectReference | None = None


class EndpointPort(Model):
    app_protocol: str | None = None
    name: str | None = None
    port: int = field()
    protocol: str | None = None


class EndpointSubset(Model):
    addresses: list[EndpointAddress] = field()
    not_ready_addresses: list[EndpointAddress] = field()
    ports: list[EndpointPort] = field()


class Endpoints(Resource, api_version="v1", plural="endpoints"):
    subsets: list[EndpointSubset] = field()


class EnvFromSource(Model):
    config_map_ref: ConfigMapEnvSource | None = None
    prefix: str | None = None
    secret_ref: SecretEnvSource | None = None


class EnvVar(Model):
    name: str = field()
    value: str | None = None
    value_from: EnvVarSource | None = None


class EnvVarSource(Model):
    config_map_key_ref: ConfigMapKeySelector | None = None
    field_ref: ObjectFieldSelector | None = None
    file_key_ref: FileKeySelector | None = None
    resource_field_ref: ResourceFieldSelector | None = None
    secret_key_ref: SecretKeySelector | None = None


class EphemeralContainer(Model):
    args: list[str] = field()
    command: list[str] = field()
    env: list[EnvVar] = field()
    env_from: list[EnvFromSource] = field()
    image: str | None = None
    image_pull_policy: str | None = None
    lifecycle: Lifecycle | None = None
    liveness_probe: Probe | None = None
    name: str = field()
    ports: list[ContainerPort] = field()
    readiness_probe: Probe | None = None
    resize_policy: list[ContainerResizePolicy] = field()
    resources: ResourceRequirements = field()
    restart_policy: str | None = None
    restart_policy_rules: list[ContainerRestartRule] = field()
    security_context: SecurityContext | None = None
    startup_probe: Probe | None = None
    stdin: bool | None = None
    stdin_once: bool | None = None
    target_container_name: str | None = None
    termination_message_path: str | None = None
    termination_message_policy: str | None = None
    tty: bool | None = None
    volume_devices: list[VolumeDevice] = field()
    volume_mounts: list[VolumeMount] = field()
    working_dir: str | None = None


class EphemeralVolumeSource(Model):
    volume_claim_template: PersistentVolumeClaimTemplate | None = None


class Event(Resource, api_version="v1"):
    action: str | None = None
    count: int | None = None
    event_time: MicroTime | None = None
    first_timestamp: datetime | None = None
    involved_object: ObjectReference = field()
    last_timestamp: datetime | None = None
    message: str | None = None
    reason: str | None = None
    related: ObjectReference | None = None
    reporting_component: str | None = None
    reporting_instance: str | None = None
    series: EventSeries | None = None
    source: EventSource = field()
    type: str | None = None


class EventSeries(Model):
    count: int | None = None
    last_observed_time: MicroTime | None = None


class EventSource(Model):
    component: str | None = None
    host: str | None = None


class EvictionResponder(Model):
    name: str = field()
    priority: int = field()


class ExecAction(Model):
    command: list[str] = field()


class FCVolumeSource(Model):
    fs_type: str | None = None
    lun: int | None = None
    read_only: bool | None = None
    target_wwns: list[str] = field("targetWWNs")
    wwids: list[str] = field()


class FileKeySelector(Model):
    key: str = field()
    optional: bool | None = None
    path: str = field()
    volume_name: str = field()


class FlexPersistentVolumeSource(Model):
    driver: str = field()
    fs_type: str | None = None
    options: dict[str, str] = field()
    read_only: bool | None = None
    secret_ref: SecretReference | None = None


class FlexVolumeSource(Model):
    driver: str = field()
    fs_type: str | None = None
    options: dict[str, str] = field()
    read_only: bool | None = None
    secret_ref: LocalObjectReference | None = None


class FlockerVolumeSource(Model):
    dataset_name: str | None = None
    dataset_uuid: str | None = field("datasetUUID")


class GCEPersistentDiskVolumeSource(Model):
    fs_type: str | None = None
    partition: int | None = None
    pd_name: str = field()
    read_only: bool | None = None


class GRPCAction(Model):
    mode: str | None = None
    port: int = field()
    service: str | None = None


class GitRepoVolumeSource(Model):
    directory: str | None = None
    repository: str = field()
    revision: str | None = None


class GlusterfsPersistentVolumeSource(Model):
    endpoints: str = field()
    endpoints_namespace: str | None = None
    path: str = field()
    read_only: bool | None = None


class GlusterfsVolumeSource(Model):
    endpoints: str = field()
    path: str = field()
    read_only: bool | None = None


class HTTPGetAction(Model):
    host: str | None = None
    http_headers: list[HTTPHeader] = field()
    path: str | None = None
    port: int | str | None = None
    protocol: str | None = None
    scheme: str | None = None


class HTTPHeader(Model):
    name: str = field()
    value: str = field()


class HostAlias(Model):
    hostnames: list[str] = field()
    ip: str = field()


class HostIP(Model):
    ip: str = field()


class HostPathVolumeSource(Model):
    path: str = field()
    type: str | None = None


class ISCSIPersistentVolumeSource(Model):
    chap_auth_discovery: bool | None = None
    chap_auth_session: bool | None = None
    fs_type: str | None = None
    initiator_name: str | None = None
    iqn: str = field()
    iscsi_interface: str | None = None
    lun: int = field()
    portals: list[str] = field()
    read_only: bool | None = None
    secret_ref: SecretReference | None = None
    target_portal: str = field()


class ISCSIVolumeSource(Model):
    chap_auth_discovery: bool | None = None
    chap_auth_session: bool | None = None
    fs_type: str | None = None
    initiator_name: str | None = None
    iqn: str = field()
    iscsi_interface: str | None = None
    lun: int = field()
    portals: list[str] = field()
    read_only: bool | None = None
    secret_ref: LocalObjectReference | None = None
    target_portal: str = field()


class ImageVolumeSource(Model):
    pull_policy: str | None = None
    reference: str | None = None


class ImageVolumeStatus(Model):
    image_ref: str = field()


class KeyToPath(Model):
    key: str = field()
    mode: int | None = None
    path: str = field()
    user: int | None = None


class Lifecycle(Model):
    post_start: LifecycleHandler | None = None
    pre_stop: LifecycleHandler | None = None
    stop_signal: str | None = None


class LifecycleHandler(Model):
    exec: ExecAction | None = None
    http_get: HTTPGetAction | None = None
    sleep: SleepAction | None = None
    tcp_socket: TCPSocketAction | None = None


class LimitRange(Resource, api_version="v1"):
    spec: LimitRangeSpec = field()


class LimitRangeItem(Model):
    default: dict[str, Quantity] = field()
    default_request: dict[str, Quantity] = field()
    max: dict[str, Quantity] = field()
    max_limit_request_ratio: dict[str, Quantity] = field()
    min: dict[str, Quantity] = field()
    type: str = field()


class LimitRangeSpec(Model):
    limits: list[LimitRangeItem] = field()


class LinuxContainerUser(Model):
    gid: int = field()
    supplemental_groups: list[int] = field()
    uid: int = field()


class LoadBalancerIngress(Model):
    hostname: str | None = None
    ip: str | None = None
    ip_mode: str | None = None
    ports: list[PortStatus] = field()


class LoadBalancerStatus(Model):
    ingress: list[LoadBalancerIngress] = field()


class LocalObjectReference(Model):
    name: str | None = None


class LocalVolumeSource(Model):
    fs_type: str | None = None
    path: str = field()


class ModifyVolumeStatus(Model):
    status: str = field()
    target_volume_attributes_class_name: str | None = None


class NFSVolumeSource(Model):
    path: str = field()
    read_only: bool | None = None
    server: str = field()


class Namespace(Resource, api_version="v1", namespaced=False):
    spec: NamespaceSpec = field()
    status: NamespaceStatus = field()


class NamespaceCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class NamespaceSpec(Model):
    finalizers: list[str] = field()


class NamespaceStatus(Model):
    conditions: list[NamespaceCondition] = field()
    phase: str | None = None


class Node(Resource, api_version="v1", namespaced=False):
    spec: NodeSpec = field()
    status: NodeStatus = field()


class NodeAddress(Model):
    address: str = field()
    type: str = field()


class NodeAffinity(Model):
    preferred_during_scheduling_ignored_during_execution: list[PreferredSchedulingTerm] = field()
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class NodeAllocatableMappedResources(Model):
    name: str = field()
    quantity: Quantity | None = None


class NodeAllocatableOverheadResources(Model):
    name: str = field()
    per_container: Quantity | None = None
    per_pod: Quantity | None = None


class NodeAllocatableResourceClaimStatus(Model):
    containers: list[str] = field()
    mapping: list[NodeAllocatableMappedResources] = field()
    overhead: list[NodeAllocatableOverheadResources] = field()
    resource_claim_name: str = field()


class NodeCondition(Model):
    last_heartbeat_time: datetime | None = None
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class NodeConfigSource(Model):
    config_map: ConfigMapNodeConfigSource | None = None


class NodeConfigStatus(Model):
    active: NodeConfigSource | None = None
    assigned: NodeConfigSource | None = None
    error: str | None = None
    last_known_good: NodeConfigSource | None = None


class NodeDaemonEndpoints(Model):
    kubelet_endpoint: DaemonEndpoint = field()


class NodeFeatures(Model):
    supplemental_groups_policy: bool | None = None


class NodePodPreemptionPolicy(Model):
    disable_resize_preemption: list[str] = field()


class NodeRuntimeHandler(Model):
    features: NodeRuntimeHandlerFeatures | None = None
    name: str | None = None


class NodeRuntimeHandlerFeatures(Model):
    recursive_read_only_mounts: bool | None = None
    user_namespaces: bool | None = None


class NodeSelector(Model):
    node_selector_terms: list[NodeSelectorTerm] = field()


class NodeSelectorRequirement(Model):
    key: str = field()
    operator: str = field()
    values: list[str] = field()


class NodeSelectorTerm(Model):
    match_expressions: list[NodeSelectorRequirement] = field()
    match_fields: list[NodeSelectorRequirement] = field()


class NodeSpec(Model):
    config_source: NodeConfigSource | None = None
    external_id: str | None = field("externalID")
    pod_cidr: str | None = field("podCIDR")
    pod_cidrs: list[str] = field("podCIDRs")
    pod_preemption_policy: NodePodPreemptionPolicy | None = None
    provider_id: str | None = field("providerID")
    taints: list[Taint] = field()
    unschedulable: bool | None = None


class NodeStatus(Model):
    addresses: list[NodeAddress] = field()
    allocatable: dict[str, Quantity] = field()
    capacity: dict[str, Quantity] = field()
    conditions: list[NodeCondition] = field()
    config: NodeConfigStatus | None = None
    daemon_endpoints: NodeDaemonEndpoints = field()
    declared_features: list[str] = field()
    features: NodeFeatures | None = None
    images: list[ContainerImage] = field()
    node_info: NodeSystemInfo = field()
    phase: str | None = None
    runtime_handlers: list[NodeRuntimeHandler] = field()
    volumes_attached: list[AttachedVolume] = field()
    volumes_in_use: list[str] = field()


class NodeSwapStatus(Model):
    capacity: int | None = None


class NodeSystemInfo(Model):
    architecture: str = field()
    boot_id: str = field("bootID")
    container_runtime_version: str = field()
    kernel_version: str = field()
    kube_proxy_version: str = field()
    kubelet_version: str = field()
    machine_id: str = field("machineID")
    operating_system: str = field()
    os_image: str = field()
    running_in_user_namespace: bool | None = None
    swap: NodeSwapStatus | None = None
    system_uuid: str = field("systemUUID")


class ObjectFieldSelector(Model):
    api_version: str | None = None
    field_path: str = field()


class ObjectReference(Model):
    api_version: str | None = None
    field_path: str | None = None
    kind: str | None = None
    name: str | None = None
    namespace: str | None = None
    resource_version: str | None = None
    uid: str | None = None


class PersistentVolume(Resource, api_version="v1", namespaced=False):
    spec: PersistentVolumeSpec = field()
    status: PersistentVolumeStatus = field()


class PersistentVolumeClaim(Resource, api_version="v1"):
    spec: PersistentVolumeClaimSpec = field()
    status: PersistentVolumeClaimStatus = field()


class PersistentVolumeClaimCondition(Model):
    last_probe_time: datetime | None = None
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class PersistentVolumeClaimSpec(Model):
    access_modes: list[str] = field()
    data_source: TypedLocalObjectReference | None = None
    data_source_ref: TypedObjectReference | None = None
    resources: VolumeResourceRequirements = field()
    selector: meta_v1.LabelSelector | None = None
    storage_class_name: str | None = None
    volume_attributes_class_name: str | None = None
    volume_mode: str | None = None
    volume_name: str | None = None


class PersistentVolumeClaimStatus(Model):
    access_modes: list[str] = field()
    allocated_resource_statuses: dict[str, str] = field()
    allocated_resources: dict[str, Quantity] = field()
    capacity: dict[str, Quantity] = field()
    conditions: list[PersistentVolumeClaimCondition] = field()
    current_volume_attributes_class_name: str | None = None
    health_status: VolumeHealthStatus | None = None
    modify_volume_status: ModifyVolumeStatus | None = None
    phase: str | None = None


class PersistentVolumeClaimTemplate(Model):
    metadata: meta_v1.ObjectMeta = field()
    spec: PersistentVolumeClaimSpec = field()


class PersistentVolumeClaimVolumeSource(Model):
    claim_name: str = field()
    read_only: bool | None = None


class PersistentVolumeSpec(Model):
    access_modes: list[str] = field()
    aws_elastic_block_store: AWSElasticBlockStoreVolumeSource | None = None
    azure_disk: AzureDiskVolumeSource | None = None
    azure_file: AzureFilePersistentVolumeSource | None = None
    capacity: dict[str, Quantity] = field()
    cephfs: CephFSPersistentVolumeSource | None = None
    cinder: CinderPersistentVolumeSource | None = None
    claim_ref: ObjectReference | None = None
    csi: CSIPersistentVolumeSource | None = None
    fc: FCVolumeSource | None = None
    flex_volume: FlexPersistentVolumeSource | None = None
    flocker: FlockerVolumeSource | None = None
    gce_persistent_disk: GCEPersistentDiskVolumeSource | None = None
    glusterfs: GlusterfsPersistentVolumeSource | None = None
    host_path: HostPathVolumeSource | None = None
    iscsi: ISCSIPersistentVolumeSource | None = None
    local: LocalVolumeSource | None = None
    mount_options: list[str] = field()
    nfs: NFSVolumeSource | None = None
    node_affinity: VolumeNodeAffinity | None = None
    persistent_volume_reclaim_policy: str | None = None
    photon_persistent_disk: PhotonPersistentDiskVolumeSource | None = None
    portworx_volume: PortworxVolumeSource | None = None
    quobyte: QuobyteVolumeSource | None = None
    rbd: RBDPersistentVolumeSource | None = None
    scale_io: ScaleIOPersistentVolumeSource | None = field("scaleIO")
    storage_class_name: str | None = None
    storageos: StorageOSPersistentVolumeSource | None = None
    volume_attributes_class_name: str | None = None
    volume_mode: str | None = None
    vsphere_volume: VsphereVirtualDiskVolumeSource | None = None


class PersistentVolumeStatus(Model):
    last_phase_transition_time: datetime | None = None
    message: str | None = None
    phase: str | None = None
    reason: str | None = None


class PhotonPersistentDiskVolumeSource(Model):
    fs_type: str | None = None
    pd_id: str = field("pdID")


class Pod(Resource, api_version="v1"):
    spec: PodSpec = field()
    status: PodStatus = field()


class PodAffinity(Model):
    preferred_during_scheduling_ignored_during_execution: list[WeightedPodAffinityTerm] = field()
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] = field()


class PodAffinityTerm(Model):
    label_selector: meta_v1.LabelSelector | None = None
    match_label_keys: list[str] = field()
    mismatch_label_keys: list[str] = field()
    namespace_selector: meta_v1.LabelSelector | None = None
    namespaces: list[str] = field()
    topology_key: str = field()


class PodAntiAffinity(Model):
    preferred_during_scheduling_ignored_during_execution: list[WeightedPodAffinityTerm] = field()
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] = field()


class PodCertificateProjection(Model):
    certificate_chain_path: str | None = None
    credential_bundle_path: str | None = None
    key_path: str | None = None
    key_type: str = field()
    max_expiration_seconds: int | None = None
    signer_name: str = field()
    user: int | None = None
    user_annotations: dict[str, str] = field()


class PodCondition(Model):
    last_probe_time: datetime | None = None
    last_transition_time: datetime | None = None
    message: str | None = None
    observed_generation: int | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class PodDNSConfig(Model):
    nameservers: list[str] = field()
    options: list[PodDNSConfigOption] = field()
    searches: list[str] = field()


class PodDNSConfigOption(Model):
    name: str | None = None
    value: str | None = None


class PodExtendedResourceClaimStatus(Model):
    request_mappings: list[ContainerExtendedResourceRequest] = field()
    resource_claim_name: str = field()


class PodIP(Model):
    ip: str = field()


class PodOS(Model):
    name: str = field()


class PodReadinessGate(Model):
    condition_type: str = field()


class PodResourceClaim(Model):
    name: str = field()
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class PodResourceClaimStatus(Model):
    name: str = field()
    resource_claim_name: str | None = None


class PodSchedulingGate(Model):
    name: str = field()


class PodSchedulingGroup(Model):
    pod_group_name: str | None = None


class PodSecurityContext(Model):
    app_armor_profile: AppArmorProfile | None = None
    fs_group: int | None = None
    fs_group_change_policy: str | None = None
    run_as_group: int | None = None
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    se_linux_change_policy: str | None = None
    se_linux_options: SELinuxOptions | None = None
    seccomp_profile: SeccompProfile | None = None
    supplemental_groups: list[int] = field()
    supplemental_groups_policy: str | None = None
    sysctls: list[Sysctl] = field()
    windows_options: WindowsSecurityContextOptions | None = None


class PodSpec(Model):
    active_deadline_seconds: int | None = None
    affinity: Affinity | None = None
    automount_service_account_token: bool | None = None
    containers: list[Container] = field()
    dns_config: PodDNSConfig | None = None
    dns_policy: str | None = None
    enable_service_links: bool | None = None
    ephemeral_containers: list[EphemeralContainer] = field()
    eviction_responders: list[EvictionResponder] = field()
    host_aliases: list[HostAlias] = field()
    host_ipc: bool | None = field("hostIPC")
    host_network: bool | None = None
    host_pid: bool | None = field("hostPID")
    host_users: bool | None = None
    hostname: str | None = None
    hostname_override: str | None = None
    image_pull_secrets: list[LocalObjectReference] = field()
    init_containers: list[Container] = field()
    node_name: str | None = None
    node_selector: dict[str, str] = field()
    os: PodOS | None = None
    overhead: dict[str, Quantity] = field()
    preemption_policy: str | None = None
    priority: int | None = None
    priority_class_name: str | None = None
    readiness_gates: list[PodReadinessGate] = field()
    resource_claims: list[PodResourceClaim] = field()
    resources: ResourceRequirements | None = None
    restart_policy: str | None = None
    runtime_class_name: str | None = None
    scheduler_name: str | None = None
    scheduling_gates: list[PodSchedulingGate] = field()
    scheduling_group: PodSchedulingGroup | None = None
    security_context: PodSecurityContext | None = None
    service_account: str | None = None
    service_account_name: str | None = None
    set_hostname_as_fqdn: bool | None = field("setHostnameAsFQDN")
    share_process_namespace: bool | None = None
    subdomain: str | None = None
    termination_grace_period_seconds: int | None = None
    tolerations: list[Toleration] = field()
    topology_spread_constraints: list[TopologySpreadConstraint] = field()
    volumes: list[Volume] = field()


class PodStatus(Model):
    allocated_resources: dict[str, Quantity] = field()
    conditions: list[PodCondition] = field()
    container_statuses: list[ContainerStatus] = field()
    ephemeral_container_statuses: list[ContainerStatus] = field()
    extended_resource_claim_status: PodExtendedResourceClaimStatus | None = None
    host_ip: str | None = field("hostIP")
    host_ips: list[HostIP] = field("hostIPs")
    init_container_statuses: list[ContainerStatus] = field()
    message: str | None = None
    node_allocatable_resource_claim_statuses: list[NodeAllocatableResourceClaimStatus] = field()
    nominated_node_name: str | None = None
    observed_generation: int | None = None
    phase: str | None = None
    pod_ip: str | None = field("podIP")
    pod_ips: list[PodIP] = field("podIPs")
    qos_class: str | None = None
    reason: str | None = None
    resize: str | None = None
    resource_claim_statuses: list[PodResourceClaimStatus] = field()
    resources: ResourceRequirements | None = None
    start_time: datetime | None = None
    volume_health: list[PodVolumeHealth] = field()


class PodTemplate(Resource, api_version="v1"):
    template: PodTemplateSpec = field()


class PodTemplateSpec(Model):
    metadata: meta_v1.ObjectMeta = field()
    spec: PodSpec = field()


class PodVolumeHealth(Model):
    health_conditions: list[VolumeHealthCondition] = field()
    last_transition_time: datetime | None = None
    name: str = field()


class PortStatus(Model):
    error: str | None = None
    port: int = field()
    protocol: str = field()


class PortworxVolumeSource(Model):
    fs_type: str | None = None
    read_only: bool | None = None
    volume_id: str = field("volumeID")


class PreferredSchedulingTerm(Model):
    preference: NodeSelectorTerm = field()
    weight: int = field()


class Probe(Model):
    exec: ExecAction | None = None
    failure_threshold: int | None = None
    grpc: GRPCAction | None = None
    http_get: HTTPGetAction | None = None
    initial_delay_seconds: int | None = None
    period_seconds: int | None = None
    success_threshold: int | None = None
    tcp_socket: TCPSocketAction | None = None
    termination_grace_period_seconds: int | None = None
    timeout_seconds: int | None = None


class ProjectedVolumeSource(Model):
    default_mode: int | None = None
    default_user: int | None = None
    sources: list[VolumeProjection] = field()


class QuobyteVolumeSource(Model):
    group: str | None = None
    read_only: bool | None = None
    registry: str = field()
    tenant: str | None = None
    user: str | None = None
    volume: str = field()


class RBDPersistentVolumeSource(Model):
    fs_type: str | None = None
    image: str = field()
    keyring: str | None = None
    monitors: list[str] = field()
    pool: str | None = None
    read_only: bool | None = None
    secret_ref: SecretReference | None = None
    user: str | None = None


class RBDVolumeSource(Model):
    fs_type: str | None = None
    image: str = field()
    keyring: str | None = None
    monitors: list[str] = field()
    pool: str | None = None
    read_only: bool | None = None
    secret_ref: LocalObjectReference | None = None
    user: str | None = None


class ReplicationController(Resource, api_version="v1"):
    spec: ReplicationControllerSpec = field()
    status: ReplicationControllerStatus = field()


class ReplicationControllerCondition(Model):
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class ReplicationControllerSpec(Model):
    min_ready_seconds: int | None = None
    replicas: int | None = None
    selector: dict[str, str] = field()
    template: PodTemplateSpec | None = None


class ReplicationControllerStatus(Model):
    available_replicas: int | None = None
    conditions: list[ReplicationControllerCondition] = field()
    fully_labeled_replicas: int | None = None
    observed_generation: int | None = None
    ready_replicas: int | None = None
    replicas: int = field()


class ResourceClaim(Model):
    name: str = field()
    request: str | None = None


class ResourceFieldSelector(Model):
    container_name: str | None = None
    divisor: Quantity | None = None
    resource: str = field()


class ResourceHealth(Model):
    health: str | None = None
    message: str | None = None
    resource_id: str = field("resourceID")


class ResourceQuota(Resource, api_version="v1"):
    spec: ResourceQuotaSpec = field()
    status: ResourceQuotaStatus = field()


class ResourceQuotaSpec(Model):
    hard: dict[str, Quantity] = field()
    scope_selector: ScopeSelector | None = None
    scopes: list[str] = field()


class ResourceQuotaStatus(Model):
    hard: dict[str, Quantity] = field()
    used: dict[str, Quantity] = field()


class ResourceRequirements(Model):
    claims: list[ResourceClaim] = field()
    limits: dict[str, Quantity] = field()
    requests: dict[str, Quantity] = field()


class ResourceStatus(Model):
    name: str = field()
    resources: list[ResourceHealth] = field()


class SELinuxOptions(Model):
    level: str | None = None
    role: str | None = None
    type: str | None = None
    user: str | None = None


class ScaleIOPersistentVolumeSource(Model):
    fs_type: str | None = None
    gateway: str = field()
    protection_domain: str | None = None
    read_only: bool | None = None
    secret_ref: SecretReference = field()
    ssl_enabled: bool | None = None
    storage_mode: str | None = None
    storage_pool: str | None = None
    system: str = field()
    volume_name: str | None = None


class ScaleIOVolumeSource(Model):
    fs_type: str | None = None
    gateway: str = field()
    protection_domain: str | None = None
    read_only: bool | None = None
    secret_ref: LocalObjectReference = field()
    ssl_enabled: bool | None = None
    storage_mode: str | None = None
    storage_pool: str | None = None
    system: str = field()
    volume_name: str | None = None


class ScopeSelector(Model):
    match_expressions: list[ScopedResourceSelectorRequirement] = field()


class ScopedResourceSelectorRequirement(Model):
    operator: str = field()
    scope_name: str = field()
    values: list[str] = field()


class SeccompProfile(Model):
    localhost_profile: str | None = None
    type: str = field()


class Secret(Resource, api_version="v1"):
    data: dict[str, bytes] = field(secret=True)
    immutable: bool | None = None
    string_data: dict[str, str] = field(secret=True)
    type: str | None = None


class SecretEnvSource(Model):
    name: str | None = None
    optional: bool | None = None


class SecretKeySelector(Model):
    key: str = field()
    name: str | None = None
    optional: bool | None = None


class SecretProjection(Model):
    items: list[KeyToPath] = field()
    name: str | None = None
    optional: bool | None = None


class SecretReference(Model):
    name: str | None = None
    namespace: str | None = None


class SecretVolumeSource(Model):
    default_mode: int | None = None
    default_user: int | None = None
    items: list[KeyToPath] = field()
    optional: bool | None = None
    secret_name: str | None = None


class SecurityContext(Model):
    allow_privilege_escalation: bool | None = None
    app_armor_profile: AppArmorProfile | None = None
    capabilities: Capabilities | None = None
    privileged: bool | None = None
    proc_mount: str | None = None
    read_only_root_filesystem: bool | None = None
    run_as_group: int | None = None
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    se_linux_options: SELinuxOptions | None = None
    seccomp_profile: SeccompProfile | None = None
    windows_options: WindowsSecurityContextOptions | None = None


class Service(Resource, api_version="v1"):
    spec: ServiceSpec = field()
    status: ServiceStatus = field()


class ServiceAccount(Resource, api_version="v1"):
    automount_service_account_token: bool | None = None
    image_pull_secrets: list[LocalObjectReference] = field()
    secrets: list[ObjectReference] = field()


class ServiceAccountTokenProjection(Model):
    audience: str | None = None
    expiration_seconds: int | None = None
    path: str = field()
    user: int | None = None


class ServicePort(Model):
    app_protocol: str | None = None
    name: str | None = None
    node_port: int | None = None
    port: int = field()
    protocol: str | None = None
    target_port: int | str | None = None


class ServiceSpec(Model):
    allocate_load_balancer_node_ports: bool | None = None
    cluster_ip: str | None = field("clusterIP")
    cluster_ips: list[str] = field("clusterIPs")
    external_ips: list[str] = field("externalIPs")
    external_name: str | None = None
    external_traffic_policy: str | None = None
    health_check_node_port: int | None = None
    internal_traffic_policy: str | None = None
    ip_families: list[str] = field()
    ip_family_policy: str | None = None
    load_balancer_class: str | None = None
    load_balancer_ip: str | None = field("loadBalancerIP")
    load_balancer_source_ranges: list[str] = field()
    ports: list[ServicePort] = field()
    publish_not_ready_addresses: bool | None = None
    selector: dict[str, str] = field()
    session_affinity: str | None = None
    session_affinity_config: SessionAffinityConfig | None = None
    traffic_distribution: str | None = None
    type: str | None = None


class ServiceStatus(Model):
    conditions: list[meta_v1.Condition] = field()
    load_balancer: LoadBalancerStatus = field()


class SessionAffinityConfig(Model):
    client_ip: ClientIPConfig | None = field("clientIP")


class SleepAction(Model):
    seconds: int = field()


class StorageOSPersistentVolumeSource(Model):
    fs_type: str | None = None
    read_only: bool | None = None
    secret_ref: ObjectReference | None = None
    volume_name: str | None = None
    volume_namespace: str | None = None


class StorageOSVolumeSource(Model):
    fs_type: str | None = None
    read_only: bool | None = None
    secret_ref: LocalObjectReference | None = None
    volume_name: str | None = None
    volume_namespace: str | None = None


class Sysctl(Model):
    name: str = field()
    value: str = field()


class TCPSocketAction(Model):
    host: str | None = None
    port: int | str | None = None


class Taint(Model):
    effect: str = field()
    key: str = field()
    time_added: datetime | None = None
    value: str | None = None


class Toleration(Model):
    effect: str | None = None
    key: str | None = None
    operator: str | None = None
    toleration_seconds: int | None = None
    value: str | None = None


class TopologySelectorLabelRequirement(Model):
    key: str = field()
    values: list[str] = field()


class TopologySelectorTerm(Model):
    match_label_expressions: list[TopologySelectorLabelRequirement] = field()


class TopologySpreadConstraint(Model):
    label_selector: meta_v1.LabelSelector | None = None
    match_label_keys: list[str] = field()
    max_skew: int = field()
    min_domains: int | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None
    topology_key: str = field()
    when_unsatisfiable: str = field()


class TypedLocalObjectReference(Model):
    api_group: str | None = None
    kind: str = field()
    name: str = field()


class TypedObjectReference(Model):
    api_group: str | None = None
    kind: str = field()
    name: str = field()
    namespace: str | None = None


class Volume(Model):
    aws_elastic_block_store: AWSElasticBlockStoreVolumeSource | None = None
    azure_disk: AzureDiskVolumeSource | None = None
    azure_file: AzureFileVolumeSource | None = None
    cephfs: CephFSVolumeSource | None = None
    cinder: CinderVolumeSource | None = None
    config_map: ConfigMapVolumeSource | None = None
    csi: CSIVolumeSource | None = None
    downward_api: DownwardAPIVolumeSource | None = field("downwardAPI")
    empty_dir: EmptyDirVolumeSource | None = None
    ephemeral: EphemeralVolumeSource | None = None
    fc: FCVolumeSource | None = None
    flex_volume: FlexVolumeSource | None = None
    flocker: FlockerVolumeSource | None = None
    gce_persistent_disk: GCEPersistentDiskVolumeSource | None = None
    git_repo: GitRepoVolumeSource | None = None
    glusterfs: GlusterfsVolumeSource | None = None
    host_path: HostPathVolumeSource | None = None
    image: ImageVolumeSource | None = None
    iscsi: ISCSIVolumeSource | None = None
    name: str = field()
    nfs: NFSVolumeSource | None = None
    persistent_volume_claim: PersistentVolumeClaimVolumeSource | None = None
    photon_persistent_disk: PhotonPersistentDiskVolumeSource | None = None
    portworx_volume: PortworxVolumeSource | None = None
    projected: ProjectedVolumeSource | None = None
    quobyte: QuobyteVolumeSource | None = None
    rbd: RBDVolumeSource | None = None
    scale_io: ScaleIOVolumeSource | None = field("scaleIO")
    secret: SecretVolumeSource | None = None
    storageos: StorageOSVolumeSource | None = None
    vsphere_volume: VsphereVirtualDiskVolumeSource | None = None


class VolumeDevice(Model):
    device_path: str = field()
    name: str = field()


class VolumeHealthCondition(Model):
    message: str | None = None
    reason: str = field()
    status: str = field()


class VolumeHealthStatus(Model):
    health_conditions: list[VolumeHealthCondition] = field()
    last_transition_time: datetime | None = None


class VolumeMount(Model):
    bind_mount_options: list[str] = field()
    mount_path: str = field()
    mount_propagation: str | None = None
    name: str = field()
    read_only: bool | None = None
    recursive_read_only: str | None = None
    sub_path: str | None = None
    sub_path_expr: str | None = None


class VolumeMountStatus(Model):
    mount_path: str = field()
    name: str = field()
    read_only: bool | None = None
    recursive_read_only: str | None = None
    volume_status: VolumeStatus | None = None


class VolumeNodeAffinity(Model):
    required: NodeSelector | None = None


class VolumeProjection(Model):
    cluster_trust_bundle: ClusterTrustBundleProjection | None = None
    config_map: ConfigMapProjection | None = None
    downward_api: DownwardAPIProjection | None = field("downwardAPI")
    pod_certificate: PodCertificateProjection | None = None
    secret: SecretProjection | None = None
    service_account_token: ServiceAccountTokenProjection | None = None


class VolumeResourceRequirements(Model):
    limits: dict[str, Quantity] = field()
    requests: dict[str, Quantity] = field()


class VolumeStatus(Model):
    image: ImageVolumeStatus | None = None


class VsphereVirtualDiskVolumeSource(Model):
    fs_type: str | None = None
    storage_policy_id: str | None = field("storagePolicyID")
    storage_policy_name: str | None = None
    volume_path: str = field()


class WeightedPodAffinityTerm(Model):
    pod_affinity_term: PodAffinityTerm = field()
    weight: int = field()


class WindowsSecurityContextOptions(Model):
    gmsa_credential_spec: str | None = None
    gmsa_credential_spec_name: str | None = None
    host_process: bool | None = None
    run_as_user_name: str | None = None
