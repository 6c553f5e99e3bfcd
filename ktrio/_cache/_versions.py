"""The order of resource versions."""


def is_ordered(version: str) -> bool:
    """kube-apiserver's versions are numbers that rise. An aggregated API's may be anything."""
    return version.isdecimal()


def at_least(version: str, other: str) -> bool:
    """Whether `version` is known to be `other`, or a later one of the same resource."""
    if is_ordered(version) and is_ordered(other):
        return int(version) >= int(other)
    return version == other
