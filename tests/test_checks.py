"""A bad argument is refused at the call, by its name, before anything is sent."""

from fractions import Fraction
from functools import partial

import pytest

import ktrio
from tests.scripted import Script


async def anything(*_):
    pass


class AsyncCallable:
    async def __call__(self, *_):
        pass


async def enter(manager):
    async with manager:
        pass


CALLS = {
    "run_controller": lambda c, **o: ktrio.run_controller(c, **{"reconcile": anything, **o}),
    "open_informer": lambda c, **o: enter(ktrio.open_informer(c, **o)),
    "wait_for": lambda c, **o: ktrio.wait_for(c, "a", **{"condition": bool, **o}),
    "lead": lambda c, **o: enter(ktrio.lead(None, "a", **o)),
}


@pytest.mark.parametrize(
    ("call", "option", "value"),
    [
        ("run_controller", "retry", 3),
        ("run_controller", "retry", ktrio.Retry),
        ("run_controller", "reconcile", None),
        ("run_controller", "changed", anything),
        ("run_controller", "changed", partial(anything, 1)),
        ("run_controller", "on_notice", AsyncCallable()),
        ("run_controller", "timeout", "5"),
        ("open_informer", "transform", anything),
        ("open_informer", "indexes", {"a": anything}),
        ("open_informer", "retry", 3),
        ("wait_for", "condition", "Ready"),
        ("wait_for", "on_notice", anything),
        ("lead", "on_notice", anything),
        ("lead", "retry_period", None),
    ],
)
async def test_a_bad_option_is_named(call, option, value):
    script = Script()
    async with script.configmaps() as configmaps:
        with pytest.raises(ValueError, match=rf"^{option}\S* must be"):
            await CALLS[call](configmaps, **{option: value})
    assert script.requests == []


def test_each_default_backoff_is_easy_to_start_from():
    assert ktrio.Retry(max_attempts=5).initial_delay == 0.5
    assert ktrio.Retry.for_reconciles(max_attempts=5) == ktrio.Retry(
        max_attempts=5, initial_delay=0.005, max_delay=1000
    )
    assert ktrio.Retry.for_reconciles() == ktrio.run_controller.__kwdefaults__["retry"]
    assert ktrio.Retry.for_requests() == ktrio.connect.__wrapped__.__kwdefaults__["retry"]


def test_any_real_number_is_a_number_of_seconds():
    assert ktrio.Retry(grace_period=Fraction(1, 2)).grace_period == 0.5
