"""`--live` as a process on a pseudo-terminal, which it must leave as it found it."""

import os
import signal
import termios
from contextlib import asynccontextmanager

import pytest
import trio

from tests.cli.kinds import define_with_columns
from tests.cli.running import running
from tests.real import configmap

ENTER_SCREEN, LEAVE_SCREEN, SHOW_CURSOR = b"\x1b[?1049h", b"\x1b[?1049l", b"\x1b[?25h"


class Terminal:
    def __init__(self, stream):
        self.stream, self.seen, self.everything = stream, b"", b""

    async def shows(self, text):
        """Wait for `text`, and forget all before it."""
        with trio.fail_after(60):
            while text not in self.seen:
                data = await self.stream.receive_some()
                self.seen, self.everything = self.seen + data, self.everything + data
        self.seen = self.seen.partition(text)[2]


@asynccontextmanager
async def live(*arguments):
    """Only standard output is the terminal, as in `ktrio watch --live 2>log </dev/null`."""
    primary, secondary = os.openpty()
    termios.tcsetwinsize(secondary, (24, 80))
    modes = termios.tcgetattr(secondary)
    try:
        async with (
            trio.lowlevel.FdStream(primary) as stream,
            running(
                *arguments, "--live", stdout=secondary, TERM="xterm", COLUMNS="", LINES=""
            ) as command,
        ):
            terminal = Terminal(stream)
            await terminal.shows(ENTER_SCREEN)
            yield command, terminal
            await terminal.shows(LEAVE_SCREEN)
            await terminal.shows(SHOW_CURSOR)
            await command.process.wait()
            assert termios.tcgetattr(secondary) == modes
    finally:
        os.close(secondary)


async def test_the_live_table_follows_the_objects(watch, configmaps, proxy):
    async with live(*watch, "--kubeconfig", proxy.kubeconfig) as (command, terminal):
        await terminal.shows(b"connected")
        await configmaps.create(configmap("first"))
        await terminal.shows(b"+first")
        proxy.refuse()
        proxy.cut()
        await terminal.shows(b"DISCONNECTED")
        await configmaps.delete("first")
        proxy.heal()
        await terminal.shows(b"-first")
        await terminal.stream.send_all(b"q")
        assert await command.err.rest() == ""
    assert command.process.returncode == 0


async def test_a_secrets_details_hold_no_value(watch, client, namespace):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": '{"data":{"k":"c2VjcmV0"}}'}
    secret = {"metadata": {"name": "login", "annotations": applied}, "data": {"k": "c2VjcmV0"}}
    await client.resource("secrets").create(secret)
    async with live("watch", "secrets", "-n", namespace, "-o", "wide") as (_, terminal):
        await terminal.shows(b"login")
        await terminal.stream.send_all(b"\r")
        await terminal.shows(b"DATA: ")
        await terminal.stream.send_all(b"q")
    assert b"c2VjcmV0" not in terminal.everything


async def test_new_columns_are_filled_for_objects_that_did_not_change(watch, client, namespace):
    widgets = await define_with_columns(client, Size=("integer", ".spec.size"))
    name = f"widgets.{(await widgets.resolve()).group}"
    await widgets.create({"metadata": {"name": "still"}, "spec": {"colour": "crimson"}})

    async def keep_creating():  # the server ends the old stream a moment after the edit
        for number in range(120):
            await widgets.create({"metadata": {"name": f"w{number}"}})
            await trio.sleep(0.5)

    async with live("watch", name, "-n", namespace) as (_, terminal):
        await terminal.shows(b"still")
        column = {"name": "Colour", "type": "string", "jsonPath": ".spec.colour"}
        edit = {"op": "add", "path": "/spec/versions/0/additionalPrinterColumns/0", "value": column}
        await client.resource("crd").patch_json(name, [edit])
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_creating)
            await terminal.shows(b"crimson")
            nursery.cancel_scope.cancel()
        await terminal.stream.send_all(b"q")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
async def test_it_is_stopped_quietly(watch, how):
    async with live(*watch) as (command, terminal):
        if how is signal.SIGINT:
            await terminal.shows(b"connected")
            await terminal.stream.send_all(b"\x03")
        else:
            command.process.send_signal(how)  # while the screen is still starting
        assert await command.err.rest() == ""
    assert command.process.returncode == 128 + how


async def test_the_whole_screen_is_drawn_again_after_a_suspension(watch):
    async with live(*watch) as (command, terminal):
        await terminal.shows(b"connected")
        await terminal.stream.send_all(b"\x1a")
        await terminal.shows(LEAVE_SCREEN)
        await trio.to_thread.run_sync(os.waitid, os.P_PID, command.process.pid, os.WSTOPPED)
        command.process.send_signal(signal.SIGCONT)
        await terminal.shows(ENTER_SCREEN)
        await terminal.shows(b"connected")
        await terminal.stream.send_all(b"q")


async def test_an_error_is_told_once_the_screen_is_gone(watch):
    async with live("watch", "pods,svc", "--as", "jane") as (command, _):
        (error,) = (await command.err.rest()).splitlines()
    assert command.process.returncode == 1
    assert error.startswith("ktrio: error: ")
    assert "forbidden" in error
