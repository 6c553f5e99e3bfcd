"""How long the explorer takes over a small controller, and over the example operator."""

import time

import trio

import ktrio
from ktrio.testing import explore
from tests.bench.report import Table
from tests.explorer import bugs, sound
from tests.explorer.support import define_things

_SUBJECTS = {
    "One controller with one child": lambda: bugs.scale_down(mended=True),
    "The example operator, with its webhooks": sound.example,
}


def explorer(bench):
    cluster = bench.cluster

    async def once(subject):
        async with ktrio.connect(cluster.kubeconfig) as client:
            await define_things(client)
        began = time.perf_counter()
        report = await explore(cluster, *_SUBJECTS[subject]())
        seconds = time.perf_counter() - began
        return {"trials": report.trials, "seconds": seconds, "each": seconds / report.trials}

    subjects = list(_SUBJECTS)[: 1 if bench.shrink > 1 else None]
    results = bench.medians(subjects, lambda subject: trio.run(once, subject), at_most=3)
    return Table(
        "Exploring an operator",
        "`ktrio.testing.explore` with every plan, on the real server without its controllers. "
        "The workload of the example makes a Database, replaces it by another, and changes that.",
        ["Operator", "Trials", "Elapsed s", "s per trial"],
        [[subject, *figures.values()] for subject, figures in results.items()],
    )
