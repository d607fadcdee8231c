from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from synrank.core.inverted_index import InvertedIndex
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows

ragged_lists = st.lists(st.lists(st.integers(-5, 5), max_size=8), min_size=1, max_size=6)


def to_key_lists(rows):
    return [rows.keys[rows.get_row_slice(row_index)].tolist() for row_index in range(len(rows))]


@given(st.integers(0, 20_000), st.integers(0, 99))
def test_factorize_keys_assigns_ordinals_by_first_occurrence(key_count, seed):
    keys = np.random.default_rng(seed).integers(-key_count - 1, key_count + 1, key_count) << 40
    ordinal_map, ordinals = OrdinalMap.factorize_keys(keys)
    assert ordinal_map.keys.tolist() == list(dict.fromkeys(keys.tolist()))
    assert ordinal_map.find_ordinals(keys).tolist() == ordinals.tolist()
    assert ordinal_map.find_ordinals(np.array([1])).tolist() == [-1]


@given(ragged_lists)
def test_sum_duplicates(lists):
    merged, _ = SparseRows.from_lists(lists).sum_duplicates()
    assert to_key_lists(merged) == [list(Counter(row)) for row in lists]
    assert merged.values.tolist() == [count for row in lists for count in Counter(row).values()]


@given(ragged_lists, st.integers(1, 4))
def test_select_top_k(lists, limit):
    rows = SparseRows.from_lists(lists)
    assert to_key_lists(rows.select_entries(*rows.with_values(rows.keys).select_top_k(limit))) == [
        sorted(r)[::-1][:limit] for r in lists
    ]


@given(ragged_lists)
def test_take_concatenate_and_filter_rows(lists):
    rows = SparseRows.from_lists(lists)
    assert to_key_lists(rows.take_rows(np.array([len(lists) - 1, -1, 0]))) == [lists[-1], [], lists[0]]
    assert to_key_lists(SparseRows.concatenate_columns([rows, rows.filter_entries(rows.keys > 0)])) == [
        r + [k for k in r if k > 0] for r in lists
    ]


@given(ragged_lists, ragged_lists)
def test_dot_products(left, right):
    expected = [[sum(b.count(key) for key in a) for b in right] for a in left]
    assert (
        InvertedIndex(SparseRows.from_lists(right)).compute_dot_products(SparseRows.from_lists(left)).tolist()
        == expected
    )
