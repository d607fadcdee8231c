"""Random filters and sorts over random documents, against an oracle that shares no code with the product.

Each value is generated from its meaning, so the oracle parses nothing. None stands for an undecided condition.
"""

import operator
import os
import random
from datetime import datetime, timedelta
from functools import cmp_to_key
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.results import search_ids

ZONE = ZoneInfo("Asia/Shanghai")
COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
NUMBERS = [-2.5, 0, 3, 1299, 12_000, 2**62, 2**62 + 1]
TIMES = [datetime(2026, 1, 13, tzinfo=ZONE) + timedelta(hours=hours) for hours in (0, 7, 23, 24, 31, 60)]
WORD_RANKS = {"apple": 0, "Apple": 0, "éclair": 1, "Mango": 2, "x" * 300: 3, "X" * 300: 3, "李四": 4, "张三": 5}


class Value(NamedTuple):
    written: Any
    meaning: Any


def spell_time(time):
    spellings = [time.isoformat(), f"{time:%Y/%m/%d %H:%M}", f"{time:%d.%m.%Y %I:%M %p}", int(time.timestamp())]
    return spellings + ([] if time.hour else [f"{time:%Y年%m月%d日}", int(f"{time:%Y%m%d}")])


VALUES = {
    "word": [Value(word, word) for word in WORD_RANKS],
    "flag": [Value(text, text in (True, "TRUE", "yes")) for text in (True, "TRUE", "yes", False, "False", "no")],
    "price": [Value("on request", None), *(Value(text, n) for n in NUMBERS for text in (n, str(n), f"RMB {n:,}"))],
    "time": [Value("02/03/2026", None), *(Value(text, time) for time in TIMES for text in spell_time(time))],
}
OPERANDS = {
    "word": st.sampled_from(list(WORD_RANKS)),
    "flag": st.booleans(),
    "price": st.sampled_from(NUMBERS),
    "time": st.sampled_from(sorted({str(time.date()) for time in TIMES})),
}


def generate_conditions(field):
    equality = OPERANDS[field] | st.lists(OPERANDS[field], max_size=2)
    options = {"not": equality, "exists": st.booleans()}
    options |= dict.fromkeys(COMPARISONS if field in ("price", "time") else (), OPERANDS[field])
    keys = st.lists(st.sampled_from(list(options)), min_size=1, max_size=2, unique=True)
    conditions = keys.flatmap(lambda names: st.fixed_dictionaries({name: options[name] for name in names}))
    return st.fixed_dictionaries({field: equality | conditions})


FILTERS = st.recursive(
    st.one_of(*map(generate_conditions, VALUES)),
    lambda filters: st.one_of(
        st.fixed_dictionaries({"$not": filters}),
        st.dictionaries(st.sampled_from(["$or", "$and"]), st.lists(filters, min_size=1, max_size=3), min_size=1),
        st.builds(operator.or_, filters, filters),
    ),
    max_leaves=6,
)
SORTS = st.lists(st.tuples(st.sampled_from(["", "-"]), st.sampled_from(["word", "price"])), max_size=3)


def evaluate_or(results):
    results = list(results)
    return True if True in results else None if None in results else False


def evaluate_not(result):
    return None if result is None else not result


def evaluate_and(results):
    return evaluate_not(evaluate_or(map(evaluate_not, results)))


def get_comparable(field, value):
    return str(value.meaning.date()) if field == "time" and value.meaning else value.meaning


def evaluate_equality(field, values, operands):
    def compare_value(value, operand):
        meaning = get_comparable(field, value)
        if field == "word" and meaning != operand and meaning.lower() == operand.lower():
            return None
        return None if meaning is None and field == "time" else meaning == operand

    operands = operands if isinstance(operands, list) else [operands]
    return evaluate_or(compare_value(value, operand) for value in values for operand in operands)


def evaluate_entry(key, condition, document):
    if key == "$not":
        return evaluate_not(evaluate_filters(condition, document))
    if key in ("$or", "$and"):
        return (evaluate_or if key == "$or" else evaluate_and)(evaluate_filters(item, document) for item in condition)
    values = document[key]
    if not isinstance(condition, dict):
        return evaluate_equality(key, values, condition)
    results = [evaluate_not(evaluate_equality(key, values, condition["not"]))] if "not" in condition else []
    results += [bool(values) == condition["exists"]] if "exists" in condition else []
    if bounds := [(compare, condition[name]) for name, compare in COMPARISONS.items() if name in condition]:
        meanings = [get_comparable(key, value) for value in values]
        results.append(
            evaluate_or(
                None if meaning is None else all(compare(meaning, bound) for compare, bound in bounds)
                for meaning in meanings
            )
        )
    return evaluate_and(results)


def evaluate_filters(filters, document):
    return evaluate_and(evaluate_entry(key, condition, document) for key, condition in filters.items())


def compare_documents(a, b, sort):
    for sign, field in sort:
        ranks = [
            [
                WORD_RANKS.get(value.written, float("inf") if value.meaning is None else value.meaning)
                for value in document[field]
            ]
            for document in (a, b)
        ]
        rank_a, rank_b = ((0, -max(rank) if sign else min(rank)) if rank else (1, 0) for rank in ranks)
        if rank_a != rank_b:
            return -1 if rank_a < rank_b else 1
    return -1 if a["id"] < b["id"] else 1


@pytest.fixture(scope="module")
def corpus(client):
    generator = random.Random(1)
    documents = [
        {"id": f"{n:03}"}
        | {field: generator.sample(values, generator.choice([0, 1, 1, 1, 3])) for field, values in VALUES.items()}
        for n in range(120)
    ]
    records = [
        {"id": document["id"], "text": "x"}
        | {field: [value.written for value in document[field]] for field in VALUES if document[field]}
        for document in generator.sample(documents, len(documents))
    ]
    index = client.index(f"synrank-test-oracle-{os.getpid()}", timezone=ZONE.key)
    for start in range(0, len(records), 40):
        index.add(records[start : start + 40])
    yield index, documents
    index.drop()


@settings(max_examples=250)
@given(filters=FILTERS, sort=SORTS, offset=st.integers(0, 5), size=st.sampled_from([3, 200]))
def test_filters_and_sorts_equal_the_oracle(corpus, filters, sort, offset, size):
    index, documents = corpus
    matches = [document for document in documents if evaluate_filters(filters, document)]
    matches.sort(key=cmp_to_key(lambda a, b: compare_documents(a, b, sort)))
    hit_ids = search_ids(index, "", filters=filters, sort=list(map("".join, sort)), from_=offset, size=size)
    assert hit_ids == [document["id"] for document in matches[offset : offset + size]]
