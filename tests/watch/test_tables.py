"""A watch's promises, in the server's Table format."""

import pytest

import ktrio
from ktrio._client import as_table
from ktrio.models.core_v1 import ConfigMap, Event
from tests.real import configmap, is_watch
from tests.scripted import HANG, Script, added, brief, line, obj, page, reply, stream


def shown(row):
    return dict(zip([column.name for column in row.columns], row.cells[:2], strict=False))


async def test_rows_come_through_a_break_a_relist_and_a_token(client, proxy, namespace):
    writer = client.resource(ConfigMap)
    await writer.create(configmap("a", k="v"))
    async with ktrio.connect(proxy.kubeconfig, namespace=namespace) as watcher:
        table = as_table(watcher.resource("cm"))
        assert [shown(row) for row in await table.list()] == [{"Name": "a", "Data": 1}]
        async with ktrio.watch(table) as events:
            row = (await anext(events)).object
            assert (row.kind, row.metadata.name, row.object) == ("ConfigMap", "a", None)
            for name in "bc":  # only a stream's first event has the columns
                await writer.create(configmap(name))
                assert shown((await anext(events)).object) == {"Name": name, "Data": 0}
            proxy.cut()
            await writer.delete("b")
            event = await anext(events)
            assert (event.type, shown(event.object)) == ("DELETED", {"Name": "b", "Data": 0})
            token = events.resume_token()
        await writer.delete("c")
        await writer.create(configmap("d"))
        proxy.respond(410, match=is_watch)
        async with ktrio.watch(table, resume=token) as events:
            new, gone = await anext(events), await anext(events)
        assert shown(new.object) == {"Name": "d", "Data": 0}
        assert (gone.type, gone.object.metadata.name, gone.object.cells) == ("DELETED", "c", [])
    async with ktrio.watch(writer, resume=token) as events:  # it serves the plain form too
        assert brief(await anext(events)).startswith("DELETED c")


async def test_whole_objects_on_request(client):
    configmaps = client.resource(ConfigMap)
    table = as_table(configmaps, whole_objects=True)
    assert await table.list() == []
    stored = [await configmaps.create(configmap("a", k="v"))]
    async with ktrio.watch(table) as events:
        stored.append(await configmaps.create(configmap("b", k="w")))
        for expected in stored:
            assert ktrio.to_dict((await anext(events)).object.object) == ktrio.to_dict(expected)


async def test_a_streaming_list_of_rows_ends(client, namespace):
    events = client.resource(Event)
    await events.create({"metadata": {"name": "e"}, "involvedObject": {"namespace": namespace}})
    async with ktrio.watch(as_table(events), streaming_list=True, markers=True) as watch:
        _, event, synced = [await anext(watch) for _ in range(3)]
    assert (event.object.columns[0].name, synced.type) == ("Last Seen", "SYNCED")


def table(version, *objects, columns=None):
    return {
        "kind": "Table",
        "apiVersion": "meta.k8s.io/v1",
        "metadata": {"resourceVersion": str(version)},
        "columnDefinitions": columns and [{"name": name} for name in columns],
        "rows": [{"cells": [o["metadata"]["name"]], "object": o} for o in objects] or None,
    }


async def test_the_columns_may_come_with_a_bookmark_and_change_between_streams(autojump_clock):
    script = Script(
        lists=[reply(200, table(1))],
        watches=[
            stream(line("BOOKMARK", table(2, columns="X")), line("ADDED", table(3, obj("a", 3)))),
            stream(line("ADDED", table(4, obj("b", 4), columns="Y")), HANG),
        ],
    )
    async with script.configmaps() as configmaps, ktrio.watch(as_table(configmaps)) as events:
        assert [shown((await anext(events)).object) for _ in "ab"] == [{"X": "a"}, {"Y": "b"}]


async def test_an_api_without_tables_gives_rows_without_cells(autojump_clock):
    script = Script(lists=[page(1, obj("a", 1))], watches=[stream(added("b", 2), HANG)])
    async with script.configmaps() as configmaps, ktrio.watch(as_table(configmaps)) as events:
        rows = [(await anext(events)).object for _ in "ab"]
    assert [(row.metadata.name, row.cells) for row in rows] == [("a", []), ("b", [])]


@pytest.mark.parametrize("rows", [[{"cells": ["a"]}], [{"cells": [], "object": None}], 3])
async def test_a_row_that_names_no_object_is_an_error(rows):
    async with Script(lists=[reply(200, {**table(1), "rows": rows})]).configmaps() as configmaps:
        with pytest.raises(ktrio.DecodeError):
            await as_table(configmaps).list()
