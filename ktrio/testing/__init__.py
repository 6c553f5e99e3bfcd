"""A real control plane for tests, stand-in nodes, a fault proxy, and a search for crash bugs.

Needs the `testing` extra. The pytest fixtures are in `ktrio.testing.fixtures`.
"""

from ktrio._core import publish
from ktrio.testing._cluster import Cluster
from ktrio.testing._errors import ClusterError
from ktrio.testing._explorer import Diverged, Failure, Report, explore, side_effect
from ktrio.testing._faults import RecordedRequest
from ktrio.testing._node import LOCAL_PROCESS
from ktrio.testing._nodes import Nodes
from ktrio.testing._proxy import FaultProxy

__all__ = [
    "LOCAL_PROCESS",
    "Cluster",
    "ClusterError",
    "Diverged",
    "Failure",
    "FaultProxy",
    "Nodes",
    "RecordedRequest",
    "Report",
    "explore",
    "side_effect",
]

publish(__name__, [globals()[name] for name in __all__])
