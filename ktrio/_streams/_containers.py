"""What a pod says of its containers and of their runs. No I/O."""

from typing import TYPE_CHECKING, NamedTuple

from ktrio._core import ApiError, api_error, key_of

if TYPE_CHECKING:
    from ktrio.models.core_v1 import ContainerState, ContainerStatus, Pod

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class Run(NamedTuple):
    """One life of a container, between two restarts."""

    id: str
    #: How many runs came before it.
    number: int
    #: `None` while it runs.
    exit_code: int | None

    @property
    def over(self) -> bool:
        return self.exit_code is not None


def check_container(container: object) -> None:
    if container is not None and not (isinstance(container, str) and container):
        raise ValueError(f"container must be a container's name, not {container!r}")


def container_names(pod: "Pod") -> list[str]:
    """In the order in which they start."""
    spec = pod.spec
    return [
        *(container.name for container in [*spec.init_containers, *spec.containers]),
        *(container.name for container in spec.ephemeral_containers),
    ]


def default_container(pod: "Pod") -> str:
    """kubectl's choice: the one that the pod's annotation names, or else the first."""
    named = pod.metadata.annotations.get(_DEFAULT_CONTAINER, "")
    return named if named in container_names(pod) else pod.spec.containers[0].name


def no_such_container(action: str, pod: "Pod", container: str) -> ApiError:
    names = ", ".join(container_names(pod))
    message = f"the pod {key_of(pod)} has no container {container!r}, only {names}"
    return api_error(action, {"code": 400, "reason": "BadRequest", "message": message})


def runs_of(pod: "Pod", container: str) -> tuple[Run | None, Run | None]:
    """The runs that a request for the log gets: with `previous`, and without.

    Between two runs, both are the one that ended.
    """
    if (status := status_of(pod, container)) is None:
        return None, None
    count = status.restart_count
    if status.state.running is not None:
        current: Run | None = Run(status.container_id or str(count), count, None)
    elif status.state.terminated is not None:
        current = _ended(status.state, count)
    else:
        last = _ended(status.last_state, count)
        return last, last
    return _ended(status.last_state, count - 1), current


def _ended(state: "ContainerState", number: int) -> Run | None:
    ended = state.terminated
    # The kubelet makes up a state with these reasons for a container that it has lost or removed.
    if ended is None or ended.reason in ("ContainerStatusUnknown", "RestartingAllContainers"):
        return None
    return Run(ended.container_id or str(number), number, ended.exit_code)


def status_of(pod: "Pod", container: str) -> "ContainerStatus | None":
    status = pod.status
    statuses = [
        *status.init_container_statuses,
        *status.container_statuses,
        *status.ephemeral_container_statuses,
    ]
    return next((s for s in statuses if s.name == container), None)
