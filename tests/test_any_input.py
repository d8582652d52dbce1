"""Whatever a file holds, the answer is a result or a clear error."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from results import course_report, course_rows, eval_info, first_eval_info, rollout, write

from pytest_rollout.readers.headers import CERTAIN, POSSIBLE

pytestmark = pytest.mark.usefixtures("here")
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

NAMES = [
    name for tier in (CERTAIN, POSSIBLE) for text in tier.values() for name in text.split()[:1]
]
WORDS = [
    "0",
    "1",
    "1",
    "0",
    "2",
    "10",
    "true",
    "no",
    "v1",
    "v2",
    "Total",
    "mean",
    "1,000",
    "0.5",
    "50%",
    "3/4",
    "-1",
    "1e99",
    "nan",
    "²",
    "٣",
    "2027-01-02",
    "#",
]
CELLS = st.sampled_from(["", "9" * 25, "a note", *WORDS]) | st.text(max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELLS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=6,
)
DOCUMENTS = [
    first_eval_info("101"),
    eval_info({0: "10", 1: "11"}, 1000) | {"seed": 3},
    course_report("101"),
    {
        "aggregate": [{"step": 1}],
        "evaluations": [{"step": 1, "episodes_detail": course_rows("1", "a")}],
    },
    [{"run_id": "a", "successes": "01", "sr": 50, "n_eval": 2, "seed": 1, "episodes": [1]}],
    [{"version": "a", "success": True, "seed": 1}, {"version": "b", "success": 0, "seed": 1}],
]


def is_answered(path):
    codes = {rollout(command, path).exit_code for command in ("summary", "release", "audit")}
    return codes <= {0, 11, 12, 13, 14}


def damaged(value, data):
    """With one part, at any depth, replaced or removed."""
    keys = (
        list(value)
        if isinstance(value, dict)
        else range(len(value))
        if isinstance(value, list)
        else []
    )
    if not keys or data.draw(st.integers(0, 7)) == 7:
        return data.draw(VALUES)
    key, copy = data.draw(st.sampled_from(keys)), value.copy()
    if data.draw(st.integers(0, 7)) == 7:
        del copy[key]
    else:
        copy[key] = damaged(value[key], data)
    return copy


@in_one_folder
@given(st.binary(max_size=60), st.sampled_from(["csv", "json", "jsonl", "xlsx", "xls"]))
def test_any_bytes(content, suffix):
    assert is_answered(write(f"t.{suffix}", content))


@in_one_folder
@given(st.data(), st.sampled_from(["success", "successes", "success_rate"]))
def test_any_table(data, outcome):
    header = [*data.draw(st.lists(st.sampled_from(["episodes", *NAMES]), max_size=4)), outcome]
    row = st.tuples(*(st.sampled_from("0110") | CELLS for _ in header))
    rows = [header, *data.draw(st.lists(row, max_size=6))]
    assert is_answered(write("t.csv", "\n".join(map(";".join, rows))))


@in_one_folder
@given(st.data(), st.sampled_from(DOCUMENTS))
def test_any_damage_to_a_known_file(data, document):
    assert is_answered(write("t.json", json.dumps(damaged(document, data))))
