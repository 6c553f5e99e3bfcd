"""A scripted container runtime."""

import json
import re

import httpx
import trio
from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

import ktrio
from ktrio.models.core_v1 import Pod
from tests.scripted import Script

CLOSE = Frame(Opcode.CLOSE, b"\x03\xe8").serialize(mask=False)


def message(channel, data):
    return Frame(Opcode.BINARY, bytes([channel]) + data).serialize(mask=False)


def marks(code):
    return lambda mark: b"".join(message(channel, mark + b"%03d" % code) for channel in (1, 2))


def status(outcome="Success", **fields):
    return message(3, json.dumps({"status": outcome, **fields}).encode()) + CLOSE


class Runtime(Script):
    """Behind a gateway that passes only WebSocket. Sends `steps`, and then hangs up.

    A step is bytes, seconds to wait, or a function that makes bytes of the shell's mark.
    """

    def __init__(self, *steps, answers_pings=True, protocol=None):
        super().__init__()
        self.steps, self.answers_pings, self.protocol = list(steps), answers_pings, protocol
        self.offers, self.pings, self.pongs = [], 0, 0
        self.parser = Protocol(Side.SERVER, state=State.OPEN)
        self.due = None
        self.answer = trio.Event()

    async def handle_async_request(self, request):
        if request.method == "POST":
            return self.answer_spdy()
        if word := re.search(r"377(\w+)%", "".join(request.url.params.get_list("command"))):
            mark = b"\xff" + word[1].encode()
            self.steps = [step(mark) if callable(step) else step for step in self.steps]
        self.offers.append(request.headers["sec-websocket-protocol"].split(", "))
        headers = {"upgrade": "websocket", "connection": "Upgrade"}
        headers["sec-websocket-accept"] = accept_key(request.headers["sec-websocket-key"])
        headers["sec-websocket-protocol"] = self.protocol or self.offers[-1][0]
        return httpx.Response(101, headers=headers, extensions={"network_stream": self})

    def answer_spdy(self):
        return httpx.Response(403)

    async def read(self, _):
        while self.steps and not isinstance(self.steps[0], bytes):
            self.due = self.due or trio.current_time() + self.steps[0]
            with trio.move_on_at(self.due):
                await self.answer.wait()
                self.answer = trio.Event()
                return b"".join(self.parser.data_to_send())
            self.due = None
            del self.steps[0]
        return self.steps.pop(0) if self.steps else b""

    async def write(self, data):
        self.parser.receive_data(data)
        for frame in self.parser.events_received():
            self.pongs += frame.opcode is Opcode.PONG
            self.pings += frame.opcode is Opcode.PING
            if frame.opcode is Opcode.PING and self.answers_pings:
                self.answer.set()

    async def call(self, function, *arguments, **options):
        async with self.connect() as client:
            return await function(client.resource(Pod), "web", *arguments, container="c", **options)

    async def run(self, **options):
        return await self.call(ktrio.run_exec, ["x"], **options)
