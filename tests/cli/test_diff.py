import pytest

import ktrio
from ktrio._cli._formats import differences

READY, INITIALIZED = ({"type": type, "status": "True"} for type in ("Ready", "Initialized"))
A, B = {"name": "a"}, {"name": "b.c"}


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (
            [READY],
            [INITIALIZED, READY | {"status": "False"}],
            [
                '- x[type=Ready].status: "True"',
                '+ x[type=Ready].status: "False"',
                '+ x[type=Initialized]: {"type": "Initialized", "status": "True"}',
            ],
        ),
        ([A, B], [A], ['- x[name="b.c"]: {"name": "b.c"}']),
        ([A, B], [B, A], ['- x (order): "a, b.c"', '+ x (order): "b.c, a"']),
        ([{"port": 80}], [{"port": 53}, {"port": 80}], ['+ x[port=53]: {"port": 53}']),
        (["b", "c"], ["a", "b", "c"], ['+ x[0]: "a"']),
        (["a", "b", "c"], ["a", "c"], ['- x[1]: "b"']),
        ([1], [True], ["- x[0]: 1", "+ x[0]: true"]),
        # A repeated name is no key.
        ([A | {"v": 1}, A], [A | {"v": 2}, A], ["- x[0].v: 1", "+ x[0].v: 2"]),
        ([{"name": ["a"]}], [{"name": ["a"]}], []),
    ],
)
def test_list_items_are_matched_by_key_or_else_by_content(old, new, lines):
    states = (ktrio.from_dict(ktrio.Object, {"metadata": {}, "x": x}) for x in (old, new))
    assert [line.strip() for line in differences(*states)] == lines
