"""The module of each built-in API version.

Written by `python -m ktrio._codegen`: do not edit.
"""

MODULES = {
    "admissionregistration.k8s.io/v1": "admissionregistration_v1",
    "apiextensions.k8s.io/v1": "apiextensions_v1",
    "apiregistration.k8s.io/v1": "apiregistration_v1",
    "apps/v1": "apps_v1",
    "authentication.k8s.io/v1": "authentication_v1",
    "authorization.k8s.io/v1": "authorization_v1",
    "autoscaling/v1": "autoscaling_v1",
    "autoscaling/v2": "autoscaling_v2",
    "batch/v1": "batch_v1",
    "certificates.k8s.io/v1": "certificates_v1",
    "coordination.k8s.io/v1": "coordination_v1",
    "discovery.k8s.io/v1": "discovery_v1",
    "events.k8s.io/v1": "events_v1",
    "flowcontrol.apiserver.k8s.io/v1": "flowcontrol_v1",
    "meta.k8s.io/v1": "meta_v1",
    "networking.k8s.io/v1": "networking_v1",
    "node.k8s.io/v1": "node_v1",
    "policy/v1": "policy_v1",
    "rbac.authorization.k8s.io/v1": "rbac_v1",
    "resource.k8s.io/v1": "resource_v1",
    "scheduling.k8s.io/v1": "scheduling_v1",
    "storage.k8s.io/v1": "storage_v1",
    "storagemigration.k8s.io/v1": "storagemigration_v1",
    "v1": "core_v1",
}
