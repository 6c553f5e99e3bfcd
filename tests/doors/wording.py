"""How a docstring differs at a door. One that still speaks of Trio's ways stops the generator."""

import re
import textwrap

SUMMARIES = {
    "blocking": """ktrio for scripts, notebooks and threads: the same names, with nothing to await.

The work is done on Trio, in a thread of the client's own. Ctrl-C cancels a call, and loses no
event. Models, errors and conditions are those of `ktrio`.
""",
    "aio": """ktrio for asyncio: the same names, with asyncio's own cancellation and timeouts.

The work is done on Trio, in a thread of the client's own. Cancelling a task cancels its call, and
loses no event. Models, errors and conditions are those of `ktrio`. A callback that is a plain
function runs in a worker thread, and an async one in the calling task.
""",
}

_TIMED_OUT = "Seconds after which to cancel this and raise `TimeoutError`."
_NOT_OPENED = "Seconds that opening it may take, before `TimeoutError` is raised."
TIMEOUTS = {
    "call": _TIMED_OUT,
    "block": _NOT_OPENED,
    "started": _NOT_OPENED,
    "stream": "Seconds after which a `for` loop ends, and `next` raises `TimeoutError`. "
    "Nothing is lost: the next loop or call goes on from there.",
}

_WAYS = r"Three ways to use the result::\n\n(    .*\n)+"
_LASTS = "It starts when it is first used, and lasts until it is closed or nothing refers to it"
_KEEP = "Use the result in a `with` block, or keep it and `close` it."

#: By name: a pattern, and what replaces it for blocking and for aio. `None` keeps it.
CHANGES = {
    "connect": [
        (
            r"Open a client\. Leaving the block ends",
            "Open a client, which need never be closed.\n\nClosing it ends",
            None,
        ),
    ],
    "Client": [
        (
            r"Many tasks may share a client\. It works until its `connect` block ends\.",
            "Many threads may\nshare a client. It works until it is closed.",
            None,
        )
    ],
    "Collection.update": [(r"`change` may be sync or async\. It", "`change`", None)],
    "Watch": [(r"the three ways", "the ways", "the ways")],
    "watch": [
        (r", until cancelled", "", None),
        (
            _WAYS,
            f"{_LASTS}::\n\n    for event in ktrio.watch(pods): ...\n"
            "    with ktrio.watch(pods) as events: ...\n",
            f"{_LASTS}::\n\n    async for event in ktrio.watch(pods): ...\n"
            "    async with ktrio.watch(pods) as events: ...\n",
        ),
    ],
    "logs": [
        (
            _WAYS,
            f'{_LASTS}::\n\n    for line in ktrio.logs(pods, "web"): ...\n'
            '    with ktrio.logs(pods, "web", follow=True) as lines: ...\n',
            f'{_LASTS}::\n\n    async for line in ktrio.logs(pods, "web"): ...\n'
            '    async with ktrio.logs(pods, "web", follow=True) as lines: ...\n',
        )
    ],
    "wait_for": [
        (
            r"For a deadline use a cancel scope\. The traceback of `trio.fail_after` says",
            "A `TimeoutError` says",
            "For a deadline use `asyncio.timeout`, whose traceback says",
        ),
        (r"condition: A plain function", None, "condition: A plain or async function"),
    ],
    "open_informer": [
        (r"The block is entered once", "It returns once", None),
        (
            r"An error that ends the watch cancels the block and is raised from it\. So does one",
            f"{_KEEP}\n\nAn error that ends the watch makes reads fail, and is raised at the "
            "close. So is one",
            "An error that ends the watch makes reads fail, and is raised at the block's end. "
            "So is one",
        ),
    ],
    "PodProcess": [(r", shaped like `trio.Process`", "", "")],
    "open_port": [(r", as a Trio stream,", ",", ",")],
    "forward_port": [
        (r"until cancelled", "until it is closed", "for the length of a block"),
        (r"`nursery.start` returns", "`with` gives", "`async with` gives"),
    ],
}

_FOREIGN = r"nursery|cancel scope|task_status|send_to|\btrio\.(?!\w+ResourceError)\w+"
_FOREIGN_TO = {"aio": _FOREIGN, "blocking": rf"{_FOREIGN}|\basync\b|\bawait\b"}


def translate(text, name, door, timeout):
    """`timeout` is the kind of function, if the door adds that option."""
    for pattern, for_blocking, for_aio in CHANGES.get(name, ()):
        if (new := for_blocking if door == "blocking" else for_aio) is not None:
            text = re.sub(pattern.replace(" ", r"\s+") if pattern != _WAYS else pattern, new, text)
    if door == "blocking":
        text = re.sub(r",\s+plain\s+or\s+async,", "", text)
    if found := re.search(_FOREIGN_TO[door], text):
        raise SystemExit(f"{door}.{name} would speak of {found[0]!r}: add a change to {__file__}")
    if timeout and "\nArgs:\n" in text:
        line = f"timeout: {TIMEOUTS[timeout]}"
        text += "\n" + textwrap.fill(line, 92, initial_indent=" " * 4, subsequent_indent=" " * 8)
    elif timeout:
        text += "\n\n" + textwrap.fill(f"`timeout` is the s{TIMEOUTS[timeout][1:]}", 92)
    return text
