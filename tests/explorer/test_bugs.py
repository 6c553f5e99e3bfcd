"""The explorer finds each published bug, and passes its mended twin."""

import pytest

from ktrio.testing import explore
from tests.explorer import bugs
from tests.explorer.support import code_at, diverged

FOUND = {
    bugs.resize: (
        "step 1: crash after apply configmaps set",
        'ConfigMap claim: data.value is "10", not "15"',
    ),
    bugs.decommission: (
        "step 1: crash after delete configmaps pod",
        "ConfigMap claim exists, and should not",
    ),
    bugs.restart_for_config: (
        "step 1: crash after apply configmaps config",
        'ConfigMap pod: data.value is "old", not "new"',
    ),
    bugs.scale_down: (
        "step 1: crash after apply configmaps pod",
        "ConfigMap pod exists, and should not",
    ),
    bugs.claim_of_a_pod: ("step 2: merge with the next", "ConfigMap claim exists, and should not"),
    bugs.never_lower: ("step 2: merge with the next", 'ConfigMap set: data.value is "2", not "3"'),
    bugs.wait_for_health: ("step 2: undo", 'ConfigMap set: data.value is "bad", not "good"'),
    bugs.generated_name: (
        "step 1: crash after create configmaps a-*",
        "ConfigMap a-* exists 2 times, not 1",
    ),
}


@pytest.mark.parametrize("bug", FOUND)
async def test_a_bug_is_found_and_told_once(site, bug):
    (failure,) = (await diverged(site, *bug(mended=False))).failures
    assert (failure.plan, failure.difference.splitlines()[0]) == FOUND[bug]
    assert f"# {bug.__name__}" in code_at(failure.where)


@pytest.mark.parametrize("bug", FOUND)
async def test_its_mended_twin_passes(site, bug):
    report = await explore(site, *bug(mended=True))
    assert report.skipped == {}
    assert report.trials > 6
