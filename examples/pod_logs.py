"""Follow every pod labelled app=web, now and later, until Ctrl-C. Gaps go to stderr."""

# run by tests/streams/test_manual.py

import sys

import ktrio
from ktrio.models.core_v1 import Pod
from ktrio.notices import LogGap, Notice


def on_notice(notice: Notice) -> None:
    if isinstance(notice, LogGap):
        print(f"--- {notice.pod}: {notice.reason} ---", file=sys.stderr)


async def main() -> None:
    async with ktrio.connect() as client:
        pods = client.resource(Pod).with_label("app", "web")
        async for line in ktrio.logs(pods, follow=True, tail=10, on_notice=on_notice):
            # Quoted, since a pod's output may hold codes that a terminal would act on.
            print(f"{line.timestamp:%H:%M:%S} {line.pod} {line.text!r}", flush=True)


if __name__ == "__main__":
    ktrio.run(main)
