"""What the generator must know of the built-in API, and a schema does not say."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A server's discovery says the same of its own kinds.
NAMESPACED = _words("""
    Binding CSIStorageCapacity ConfigMap ControllerRevision CronJob DaemonSet Deployment
    EndpointSlice Endpoints Event HorizontalPodAutoscaler Ingress Job Lease LimitRange
    LocalSubjectAccessReview NetworkPolicy PersistentVolumeClaim Pod PodCertificateRequest
    PodDisruptionBudget PodTemplate ReplicaSet ReplicationController ResourceClaim
    ResourceClaimTemplate ResourceQuota Role RoleBinding Secret Service ServiceAccount StatefulSet
""")
CLUSTER_WIDE = _words("""
    APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
    ClusterTrustBundle ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule
    FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass
    PriorityLevelConfiguration ResourceSlice RuntimeClass SelfSubjectAccessReview SelfSubjectReview
    SelfSubjectRulesReview ServiceCIDR StorageClass StorageVersionMigration SubjectAccessReview
    TokenReview ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
    ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass
""")
SUBRESOURCE_BODIES = _words("Eviction Scale TokenRequest")
PLURALS = {"Endpoints": "endpoints"}

# Whether a field can read as None follows from whether it is required, and releases of Kubernetes
# change their minds about that. These fields keep the type that programs were written against.
NEVER_NONE = {
    "apiextensions_v1.CustomResourceDefinitionStatus": ("acceptedNames",),
    "apps_v1.ControllerRevision": ("revision",),
    "apps_v1.DaemonSetCondition": ("status", "type"),
    "apps_v1.DaemonSetSpec": ("updateStrategy",),
    "apps_v1.DeploymentCondition": ("status", "type"),
    "apps_v1.DeploymentSpec": ("strategy",),
    "apps_v1.ReplicaSetCondition": ("status", "type"),
    "apps_v1.ReplicaSetSpec": ("template",),
    "apps_v1.StatefulSetCondition": ("status", "type"),
    "apps_v1.StatefulSetSpec": ("updateStrategy",),
    "authentication_v1.SelfSubjectReviewStatus": ("userInfo",),
    "authentication_v1.TokenRequestStatus": ("token",),
    "authentication_v1.TokenReviewStatus": ("user",),
    "batch_v1.PodFailurePolicyOnPodConditionsPattern": ("status",),
    "core_v1.Container": ("resources",),
    "core_v1.ContainerStatus": ("lastState", "state"),
    "core_v1.EphemeralContainer": ("resources",),
    "core_v1.Event": ("source",),
    "core_v1.NodeDaemonEndpoints": ("kubeletEndpoint",),
    "core_v1.NodeStatus": ("daemonEndpoints", "nodeInfo"),
    "core_v1.PersistentVolumeClaimSpec": ("resources",),
    "core_v1.PodTemplate": ("template",),
    "core_v1.ServiceStatus": ("loadBalancer",),
    "discovery_v1.Endpoint": ("conditions",),
    "events_v1.Event": ("deprecatedSource", "regarding"),
    "flowcontrol_v1.LimitedPriorityLevelConfiguration": ("limitResponse",),
    "meta_v1.ObjectMeta": ("name", "uid"),
    "networking_v1.IngressServiceBackend": ("port",),
    "networking_v1.IngressStatus": ("loadBalancer",),
    "networking_v1.NetworkPolicySpec": ("podSelector",),
    "policy_v1.PodDisruptionBudgetStatus": (
        "currentHealthy",
        "desiredHealthy",
        "disruptionsAllowed",
        "expectedPods",
    ),
    "rbac_v1.RoleRef": ("apiGroup",),
    "resource_v1.AllocationResult": ("devices",),
    "resource_v1.ResourceClaimSpec": ("devices",),
    "scheduling_v1.PriorityClass": ("value",),
}
MAY_BE_NONE = {
    "admissionregistration_v1.ValidatingAdmissionPolicyBindingSpec": ("policyName",),
    "authentication_v1.TokenReviewSpec": ("token",),
    "flowcontrol_v1.FlowSchemaCondition": ("type",),
    "flowcontrol_v1.PriorityLevelConfigurationCondition": ("type",),
}

#: The values of the keys of lists that an item may leave out. A schema file has no defaults.
KEY_DEFAULTS = {
    "core_v1.ContainerPort.protocol": "TCP",
    "core_v1.LocalObjectReference.name": "",
    "core_v1.ServicePort.protocol": "TCP",
}
SECRET = {
    "authentication_v1.TokenRequestStatus": ("token",),
    "authentication_v1.TokenReviewSpec": ("token",),
    "core_v1.Secret": ("data", "stringData"),
}
