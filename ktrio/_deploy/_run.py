"""One deploy from start to end: plan, take the turn, apply, wait, prune.

The record names every kind and namespace before anything is written there, and forgets one only
when nothing is left in it. So the next deploy finds all that a killed one has made.
"""

from contextlib import suppress
from itertools import chain

import attrs

from ktrio._client import Client
from ktrio._core import Forbidden, ManifestError, ObjectKey, key_of, retry_on_conflict
from ktrio._deploy._applying import Applier, Step
from ktrio._deploy._callbacks import Callback
from ktrio._deploy._changes import Change, Progress
from ktrio._deploy._entries import Entry
from ktrio._deploy._kinds import NAMESPACE, GroupKind, in_stages
from ktrio._deploy._members import Survey, collection_of, survey, was_deployed
from ktrio._deploy._pruning import Leaver, Pruner
from ktrio._deploy._record import PART_OF, Extent, Record, default_manager
from ktrio._deploy._together import for_each
from ktrio._deploy._turn import Turn
from ktrio._deploy._waiting import Waiter
from ktrio._transport import warn

_SECRET = GroupKind("Secret")


@attrs.frozen(kw_only=True)
class Options:
    deadline: float
    dry_run: bool
    prune_data: bool
    on_change: Callback[Change]
    on_progress: Callback[Progress]
    wait: bool = True
    adopt: bool = False
    force: bool = False
    #: The caller's choice, and what a new set gets without one.
    manager: str | None = None
    client_manager: str | None = None


@attrs.frozen
class _Plan:
    #: What the record must say while this is carried out.
    record: Record
    found: Survey
    applier: Applier
    steps: list[Step]
    pruner: Pruner
    leavers: list[Leaver]

    @property
    def has_work(self) -> bool:
        deletes = self.found.failures or not all(leaver.kept for leaver in self.leavers)
        return bool(deletes) or any(step.needs_write for step in self.steps)


class Run:
    """With no `entries`, it is an undeploy."""

    def __init__(
        self, client: Client, key: ObjectKey, entries: list[Entry], options: Options
    ) -> None:
        self._client, self._entries, self._options = client, entries, options
        self._turn = Turn(client, key)
        self._home = str(key.namespace)
        self._places = {(entry.kind, entry.key.namespace) for entry in entries}
        self._changes: list[Change] = []
        #: The parent's own Namespace, if it had to be made before the parent.
        self._made: dict[Entry, Step] = {}
        self._had_rival = False
        self._check_entries()

    def _check_entries(self) -> None:
        seen: dict[object, Entry] = {}
        for entry in self._entries:
            label = (entry.body["metadata"].get("labels") or {}).get(PART_OF, self._turn.id)
            if (first := seen.setdefault((entry.kind, entry.key), entry)) is not entry:
                problem = f"is also in {first.source}"
            elif (entry.kind, entry.key) == (_SECRET, self._turn.key):
                problem = "has the name of the set's own record; rename one of the two"
            elif label != self._turn.id:
                problem = f"has another set's label {PART_OF}; take that out"
            else:
                continue
            raise ManifestError(f"{entry.source}: {entry} {problem}")

    async def run(self) -> list[Change]:
        options = self._options
        plan = await retry_on_conflict(self._begin)
        if self._had_rival:
            await self._turn.outwait_predecessor()
            plan = await self._plan(self._turn.record)
        stages = in_stages(plan.steps, lambda step: step.entry.stage)
        if options.dry_run:
            for failure in plan.found.failures:
                warn(f"the dry run cannot tell all that would be deleted: {failure}")
            for step in chain.from_iterable(stages):
                await self._tell(step.change())
            for leaver in plan.leavers:
                await self._tell(leaver.change())
            return self._changes

        async def write(step: Step) -> None:
            await plan.applier.write(step)
            await self._tell(self._made.get(step.entry, step).change())

        for stage in stages:
            await for_each(stage, write)
        waiter = Waiter(self._client, self._turn, options.deadline, options.on_progress)
        if options.wait:
            await waiter.until_ready([s.served or s.result for s in plan.steps if s.result])
        if plan.found.failures:  # a controller must not be deleted before objects that are unseen
            plan = await self._plan(self._turn.record, is_last_try=True)
        await plan.pruner.prune(plan.leavers, waiter, self._tell)
        if self._turn.is_taken:
            await self._turn.finish(self._final_record(plan))
        return self._in_order(plan)

    async def _begin(self) -> _Plan:
        """Plan, and take the turn if there is anything to write."""
        before = await self._turn.read()
        plan = await self._plan(before)
        if self._options.dry_run or not (plan.has_work or self._must_write(before, plan)):
            return plan
        for index, step in enumerate(plan.steps):
            if (step.entry.kind, step.entry.key.name) == (NAMESPACE, self._home) and step.is_new:
                await plan.applier.write(step)
                self._made[step.entry] = step
                plan.steps[index] = Step(step.entry, step.result, step.result, needs_write=False)
        await self._turn.take(plan.record)
        self._had_rival = bool(before and before.run)
        return plan

    def _must_write(self, before: Record | None, plan: _Plan) -> bool:
        """Whether the record itself needs a change, though no member does."""
        if before is None:
            return bool(self._entries)
        known = before.extent | Extent(namespaces=frozenset({self._home}))
        is_covered = known | Extent.of(self._places) == known
        return bool(before.run) or not is_covered or self._final_record(plan) is None

    async def _plan(self, before: Record | None, *, is_last_try: bool = False) -> _Plan:
        client, turn, options = self._client, self._turn, self._options
        record = before or await self._first_record()
        if options.manager not in (None, record.manager):
            raise ValueError(
                f"the set {turn.key} is applied by the field manager {record.manager!r}, "
                f"not {options.manager!r}; leave out field_manager"
            )
        extent = record.extent | record.former | Extent.of(self._places)
        extent |= Extent(namespaces=frozenset({self._home}))
        versions = {entry.kind: entry.api_version for entry in self._entries}
        found = await survey(client, turn.id, extent, versions)
        if turn.is_taken:
            labelled = list(found.labelled.values())
            await for_each(labelled, lambda obj: turn.spare(collection_of(client, obj), obj))
            if record.pruning:
                found = await survey(client, turn.id, extent, versions)
        if found.failures and (is_last_try or not self._entries):
            raise found.failures[0]

        applier = Applier(
            client=client,
            turn=turn,
            manager=record.manager,
            adopt=options.adopt,
            force=options.force,
            deadline=options.deadline,
        )
        steps = [Step(e, found.labelled.get((e.kind, e.key))) for e in self._entries]
        await applier.check(steps)

        # By uid too, since a few objects are served under two groups.
        wanted = {(step.entry.kind, step.entry.key) for step in steps}
        uids = {step.live.metadata.uid for step in steps if step.live}
        dropped = [
            obj
            for identity, obj in found.labelled.items()
            if identity not in wanted and obj.metadata.uid not in uids
        ]
        pruner = Pruner(
            client=client, turn=turn, manager=record.manager, prune_data=options.prune_data
        )
        leavers = pruner.leavers(dropped, self._places)
        during = attrs.evolve(record, extent=extent, former=Extent())
        return _Plan(during, found, applier, steps, pruner, leavers)

    async def _first_record(self) -> Record:
        """The parent's Namespace is made before the parent, so it may be a member already."""
        options, home = self._options, None
        with suppress(Forbidden):
            namespaces = self._client.resource(api_version="v1", kind="Namespace")
            home = await namespaces.get_or_none(self._home)
        for owner in home.metadata.managed_fields if home else ():
            if home and owner.manager and was_deployed(home, self._turn.id, owner.manager):
                return Record(manager=owner.manager, extent=Extent.of([(NAMESPACE, None)]))
        chosen = options.manager or options.client_manager
        return Record(manager=chosen or default_manager(self._turn.key))

    def _final_record(self, plan: _Plan) -> Record | None:
        """`None` if the set is no more."""
        extent = Extent.of(self._places | {v.place for v in plan.leavers if v.kept})
        if not extent.kinds:
            return None
        # A rival's last write may land after our list.
        former = plan.record.extent if self._had_rival else Extent()
        return Record(manager=plan.record.manager, extent=extent, former=former)

    async def _tell(self, change: Change) -> None:
        self._changes.append(change)
        await self._options.on_change(change)

    def _in_order(self, plan: _Plan) -> list[Change]:
        """As a dry run gives them, and not as the requests happened to finish."""
        steps = sorted(plan.steps, key=lambda step: step.entry.stage)
        order = [(s.entry.api_version, s.entry.kind.kind, s.entry.key) for s in steps]
        order += [(v.obj.api_version, v.obj.kind, key_of(v.obj)) for v in plan.leavers]
        rank = {identity: index for index, identity in enumerate(order)}
        return sorted(self._changes, key=lambda c: rank[c.api_version, c.kind, c.key])
