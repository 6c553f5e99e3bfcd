import pickle
from decimal import Decimal
from fractions import Fraction

import pytest

from ktrio.models import Quantity


@pytest.mark.parametrize(
    ("amount", "value"),
    [
        ("250m", Fraction(1, 4)),
        ("1Gi", 2**30),
        ("1.5Ki", 1536),
        ("8Ei", 2**63),
        ("1E", 10**18),
        ("1E3", 1000),
        ("-12e-3", Fraction(-12, 1000)),
        ("+.5k", 500),
        ("5.", 5),
        ("1n", Fraction(1, 10**9)),
        ("9007199254740993", 2**53 + 1),
        (0.1, Fraction(1, 10)),
        (Decimal("1E+2"), 100),
    ],
)
def test_parsing_is_exact_and_keeps_the_spelling(amount, value):
    quantity = Quantity(amount)
    assert quantity.value == value
    assert str(quantity) == str(amount)
    assert pickle.loads(pickle.dumps(quantity)) == quantity


@pytest.mark.parametrize(
    "amount",
    ["", "Gi", "1K", "1 Gi", "1GiB", "1\n", "1e", "1e99999999", "\u0661", True, None, 1e999],
)
def test_nonsense_is_refused(amount):
    with pytest.raises(ValueError, match="quantity"):
        Quantity(amount)


def test_comparison_is_by_value():
    assert len({Quantity("1Gi"), Quantity("1024Mi"), 2**30}) == 1
    assert Quantity("999m") < 1 <= Quantity("1000m") < Quantity("1G") < Quantity("1Gi")
    assert Quantity("2") >= Quantity("2000m") > 1
    assert Quantity("1") != "1"
    assert (int(Quantity("1Ki")), float(Quantity("250m")), bool(Quantity("0m"))) == (
        1024,
        0.25,
        False,
    )
    with pytest.raises(TypeError):
        _ = Quantity("1") < "2"


def test_arithmetic_is_exact():
    assert str(sum([Quantity("100m")] * 3)) == "300m"
    assert str(Quantity("1Gi") - Quantity("512Mi")) == "512Mi"
    assert str(4 * Quantity("250m")) == "1"
    assert str(-Quantity("0.5n")) == "-5e-10"
    assert str(Quantity("1k") - 1000) == "0"
