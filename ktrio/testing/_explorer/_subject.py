"""The operator under test, be it an `Operator` or a function."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext

import attrs

from ktrio._client import Client
from ktrio._controller import Inspection
from ktrio._core import describe_type
from ktrio._deploy import apply_all
from ktrio._model import resource_type
from ktrio._operator import Operator, definitions_of, granted_rules
from ktrio.testing._explorer._rights import HOME, WATCHED, Need
from ktrio.testing._explorer._site import Site
from ktrio.testing._explorer._where import definition


class Subject:
    def __init__(self, operator: Operator | Callable[[Client], Awaitable[object]]) -> None:
        if not (isinstance(operator, Operator) or callable(operator)):
            raise ValueError(
                "operator is an Operator, or an async function that takes a client, "
                f"not {describe_type(operator)}"
            )
        if isinstance(operator, Operator) and not operator.controllers:
            raise ValueError("the operator has no controllers, so there is nothing to explore")
        self.operator = operator
        self._granted = None
        if isinstance(operator, Operator):
            placed = attrs.evolve(operator, namespaces=operator.namespaces and [WATCHED])
            self._granted = granted_rules(placed, HOME)
        self.manager = operator.name if isinstance(operator, Operator) else "operator"

    @asynccontextmanager
    async def installed(self, site: Site) -> AsyncIterator[None]:
        """An `Operator`'s CRDs stay, since a server takes seconds over each."""
        hooks = None
        if isinstance(operator := self.operator, Operator):
            if crds := definitions_of(operator):
                await apply_all(site.admin, crds, force=True)
            hooks = operator.webhooks
        async with nullcontext() if hooks is None else site.cluster.webhooks(hooks):
            yield

    async def run(self, client: Client) -> None:
        if not isinstance(operator := self.operator, Operator):
            await operator(client)
        elif operator.namespaces is None:
            await operator.run(client)
        else:
            await attrs.evolve(operator, namespaces=[client.namespace]).run(client)

    def is_granted(self, need: Need) -> bool:
        """Whether its manifests allow that, if it has any."""
        if self._granted is None or need.is_one_way:
            return True
        rules = [*self._granted.get(None, ()), *self._granted.get(need.namespace, ())]
        return any(map(need.is_met_by, rules))

    def home(self, name: str | None = None, running: Sequence[Inspection] = ()) -> str:
        """Where the reconcile of the controller `name` is defined, or else that of the first."""
        functions: dict[str | None, object] = {each.name: each.function for each in running}
        if isinstance(self.operator, Operator):
            functions = {}
            for controller in self.operator.controllers:
                kind = resource_type(controller.kind)
                resource = ".".join(filter(None, [kind.plural, kind.group]))
                functions[controller.name or resource] = controller.reconcile
        return definition(functions.get(name, [*functions.values(), self.operator][0]))
