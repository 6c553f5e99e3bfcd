"""Models of batch/v1, as in Kubernetes 1.37.

Written by `python -m ktrio._codegen`: do not edit.
"""

from __future__ import annotations

from datetime import datetime

from ktrio._model import Model, Resource
from ktrio._model import builtin_field as field
from ktrio.models import core_v1, meta_v1, scheduling_v1alpha3


class CronJob(Resource, api_version="batch/v1"):
    spec: CronJobSpec = field()
    status: CronJobStatus = field()


class CronJobSpec(Model):
    concurrency_policy: str | None = None
    failed_jobs_history_limit: int | None = None
    job_template: JobTemplateSpec = field()
    schedule: str = field()
    starting_deadline_seconds: int | None = None
    successful_jobs_history_limit: int | None = None
    suspend: bool | None = None
    time_zone: str | None = None


class CronJobStatus(Model):
    active: list[core_v1.ObjectReference] = field()
    last_schedule_time: datetime | None = None
    last_successful_time: datetime | None = None


class Job(Resource, api_version="batch/v1"):
    spec: JobSpec = field()
    status: JobStatus = field()


class JobCondition(Model):
    last_probe_time: datetime | None = None
    last_transition_time: datetime | None = None
    message: str | None = None
    reason: str | None = None
    status: str = field()
    type: str = field()


class JobSchedulingConfiguration(Model):
    disruption_mode: scheduling_v1alpha3.WorkloadPodGroupDisruptionMode | None = None
    resource_claims: list[scheduling_v1alpha3.WorkloadPodGroupResourceClaim] = field()
    scheduling_constraints: scheduling_v1alpha3.WorkloadPodGroupSchedulingConstraints | None = None
    scheduling_policy: scheduling_v1alpha3.WorkloadPodGroupSchedulingPolicy | None = None


class JobSpec(Model):
    active_deadline_seconds: int | None = None
    backoff_limit: int | None = None
    backoff_limit_per_index: int | None = None
    completion_mode: str | None = None
    completions: int | None = None
    managed_by: str | None = None
    manual_selector: bool | None = None
    max_failed_indexes: int | None = None
    parallelism: int | None = None
    pod_failure_policy: PodFailurePolicy | None = None
    pod_replacement_policy: str | None = None
    scheduling: JobSchedulingConfiguration | None = None
    selector: meta_v1.LabelSelector | None = None
    success_policy: SuccessPolicy | None = None
    suspend: bool | None = None
    template: core_v1.PodTemplateSpec = field()
    ttl_seconds_after_finished: int | None = None


class JobStatus(Model):
    active: int | None = None
    completed_indexes: str | None = None
    completion_time: datetime | None = None
    conditions: list[JobCondition] = field()
    failed: int | None = None
    failed_indexes: str | None = None
    ready: int | None = None
    start_time: datetime | None = None
    succeeded: int | None = None
    terminating: int | None = None
    uncounted_terminated_pods: UncountedTerminatedPods | None = None


class JobTemplateSpec(Model):
    metadata: meta_v1.ObjectMeta = field()
    spec: JobSpec = field()


class PodFailurePolicy(Model):
    rules: list[PodFailurePolicyRule] = field()


class PodFailurePolicyOnExitCodesRequirement(Model):
    container_name: str | None = None
    operator: str = field()
    values: list[int] = field()


class PodFailurePolicyOnPodConditionsPattern(Model):
    status: str = field()
    type: str = field()


class PodFailurePolicyRule(Model):
    action: str = field()
    on_exit_codes: PodFailurePolicyOnExitCodesRequirement | None = None
    on_pod_conditions: list[PodFailurePolicyOnPodConditionsPattern] = field()


class SuccessPolicy(Model):
    rules: list[SuccessPolicyRule] = field()


class SuccessPolicyRule(Model):
    succeeded_count: int | None = None
    succeeded_indexes: str | None = None


class UncountedTerminatedPods(Model):
    failed: list[str] = field()
    succeeded: list[str] = field()
