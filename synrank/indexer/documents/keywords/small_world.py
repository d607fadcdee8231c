"""Small-world keyword extraction (Li Pei): rank words by the effect of their removal on the co-occurrence graph."""

import math
from collections import Counter
from itertools import count

import numpy as np

from synrank.core.kernels import F64, I32, I64, Bool, compile_kernel, inline_kernel
from synrank.core.ordinal_map import OrdinalMap
from synrank.indexer.documents.keywords.tfidf import KEYWORD_COUNT, extract_tfidf_keywords
from synrank.lexicon.analysis.stop_words import StopWords
from synrank.lexicon.analysis.token_batch import SENTENCE_UNIT, SPACE_UNIT, TokenBatch, get_surface_form
from synrank.lexicon.statistics import TermStatistics

# The paper specifies neither the co-occurrence span nor the fraction of words that become candidates.
COOCCURRENCE_SPAN = 2
CANDIDATE_FRACTION = 0.1
MAX_NODES = 128
"""Maximum graph size; nodes are selected by TF-IDF. Each removal costs a search from every other node."""
_MAX_COMPOUND_LENGTH = 8
_LIMB_COUNT = MAX_NODES // 64


def extract_small_world_keywords(
    token_batch: TokenBatch, statistics: TermStatistics, stop_words: StopWords, limit: int = KEYWORD_COUNT
) -> list[list[tuple[str, float]]]:
    """Return up to `limit` (encoded token, weight) pairs per text, by descending weight."""
    positions, offsets, _ = extract_tfidf_keywords(token_batch, statistics, stop_words, MAX_NODES)
    return [
        _extract_text_keywords(token_batch, text_index, positions[offsets[text_index] : offsets[text_index + 1]], limit)
        for text_index in range(len(token_batch))
    ]


def _extract_text_keywords(
    token_batch: TokenBatch, text_index: int, node_positions: I64, limit: int
) -> list[tuple[str, float]]:
    body_positions = np.arange(token_batch.bounds.body[text_index], token_batch.bounds.end[text_index])
    node_sequence, separators = (
        OrdinalMap.from_keys(token_batch.term_hashes[node_positions]).find_ordinals(
            token_batch.term_hashes[body_positions]
        ),
        token_batch.get_separators(body_positions),
    )
    path_changes, clustering_changes, component_mask = compute_removal_effects(
        build_adjacency(node_sequence, separators == SENTENCE_UNIT), len(node_positions)
    )
    candidate_count = max(math.ceil(CANDIDATE_FRACTION * component_mask.sum()), math.ceil(limit / 2))
    weights = np.zeros(len(node_positions))
    for changes in (path_changes, clustering_changes):
        top_nodes = np.flatnonzero(component_mask)[
            np.argsort(-changes[component_mask], kind="stable")[:candidate_count]
        ]
        weights[top_nodes] += 1 / np.arange(2, len(top_nodes) + 2)

    # Merge candidates that are frequently adjacent. A single ASCII character (the A of 甲A联赛) may link them.
    tokens, node_tokens = token_batch.get_encoded_tokens(body_positions), token_batch.get_encoded_tokens(node_positions)
    joinable = [
        weights[node] > 0 if node >= 0 else len(token) == 1 and token.isascii()
        for node, token in zip(node_sequence.tolist(), tokens, strict=True)
    ]
    adjacent_indices = [
        index
        for index in range(len(body_positions) - 1)
        if joinable[index] and joinable[index + 1] and separators[index] == SPACE_UNIT
    ]
    token_counts, bigram_counts = (
        Counter(tokens),
        Counter((tokens[index], tokens[index + 1]) for index in adjacent_indices),
    )
    merged_indices = {
        index
        for index in adjacent_indices
        if bigram_counts[tokens[index], tokens[index + 1]]
        > max(1, min(token_counts[tokens[index]], token_counts[tokens[index + 1]]) / 2)
    }
    keyword_weights: dict[str, float] = {}
    for start in (index for index in range(len(body_positions)) if joinable[index] and index - 1 not in merged_indices):
        end = next(index for index in count(start) if index not in merged_indices) + 1
        node_indices = [index for index in range(start, end) if node_sequence[index] >= 0]
        if compound := _join_compound(tokens[start:end]) if node_indices else None:
            keyword_weights[compound] = float(weights[node_sequence[node_indices]].sum())
        else:
            keyword_weights |= {
                node_tokens[node_sequence[index]]: float(weights[node_sequence[index]]) for index in node_indices
            }
    return sorted(keyword_weights.items(), key=lambda item: -item[1])[:limit]


def _join_compound(tokens: list[str]) -> str | None:
    """Return `tokens` joined as a compound, or None if they are fewer than two, repeat or break the length limits."""
    surface_forms = [get_surface_form(token) for token in tokens]
    compound = "-".join(surface_forms) if all(map(str.isascii, surface_forms)) else "".join(surface_forms)
    is_short = (
        len(surface_forms) <= 3 and min(map(len, surface_forms)) > 1
        if compound.isascii()
        else len(compound) <= _MAX_COMPOUND_LENGTH
    )
    return compound if len(set(surface_forms)) == len(surface_forms) > 1 and is_short else None


@compile_kernel
def build_adjacency(node_sequence: I32, sentence_end_mask: Bool) -> I64:
    """Return the adjacency bit sets, flattened from shape (MAX_NODES, _LIMB_COUNT).

    `node_sequence` holds the node of each token, or -1 for a token that is not a node.
    """
    adjacency = np.zeros(MAX_NODES * _LIMB_COUNT, np.int64)
    recent_nodes = np.full(COOCCURRENCE_SPAN, -1, np.int64)
    for index, node in enumerate(node_sequence):
        if node >= 0:
            for neighbor in recent_nodes:
                if neighbor >= 0 and neighbor != node:
                    adjacency[node * _LIMB_COUNT + neighbor // 64] |= 1 << (neighbor % 64)
                    adjacency[neighbor * _LIMB_COUNT + node // 64] |= 1 << (node % 64)
            recent_nodes[1:] = recent_nodes[:-1].copy()
            recent_nodes[0] = node
        if sentence_end_mask[index]:
            recent_nodes[:] = -1
    return adjacency


@inline_kernel
def _count_bits(limb: int) -> int:
    bit_count = 0
    while limb:
        limb &= limb - 1
        bit_count += 1
    return bit_count


@inline_kernel
def _search_breadth_first(adjacency: I64, source: int, low: int, high: int) -> tuple[int, int, int]:
    """Search from `source` within the node bit set (`low`, `high`).

    Return the sum of shortest path lengths and the low and high limbs of the unreached nodes.
    """
    frontier_low, frontier_high = (1 << source, 0) if source < 64 else (0, 1 << (source - 64))
    distance_sum = depth = 0
    while frontier_low | frontier_high:
        low, high = low & ~frontier_low, high & ~frontier_high
        distance_sum += depth * (_count_bits(frontier_low) + _count_bits(frontier_high))
        next_low = next_high = 0
        for base, frontier in ((0, frontier_low), (64, frontier_high)):
            while frontier:
                node = base + _count_bits(~frontier & (frontier - 1))
                next_low, next_high = next_low | adjacency[2 * node], next_high | adjacency[2 * node + 1]
                frontier &= frontier - 1
        frontier_low, frontier_high, depth = next_low & low, next_high & high, depth + 1
    return distance_sum, low, high


@inline_kernel
def _get_bit(low: int, high: int, node: int) -> int:
    """Return bit `node` of the 128-bit set (`low`, `high`)."""
    return (low >> node if node < 64 else high >> (node - 64)) & 1


@compile_kernel
def compute_removal_effects(adjacency: I64, node_count: int) -> tuple[F64, F64, Bool]:
    """Return the effects of removing each node, as three arrays of shape (node_count,).

    They are the change in mean path length, the absolute change in mean clustering coefficient, and the mask of the
    largest component. A pair that a removal disconnects has a distance equal to the size of that component.
    """
    component_low = component_high = 0
    for node in range(node_count):
        _, unreached_low, unreached_high = _search_breadth_first(adjacency, node, -1, -1)
        if _count_bits(~unreached_low) + _count_bits(~unreached_high) > _count_bits(component_low) + _count_bits(
            component_high
        ):
            component_low, component_high = ~unreached_low, ~unreached_high
    component_mask = np.array([_get_bit(component_low, component_high, node) == 1 for node in range(node_count)])
    component_size = component_mask.sum()
    path_lengths, clustering = np.zeros(node_count + 1), np.zeros(node_count + 1)
    for removed_node in range(node_count + 1):  # The last iteration is the baseline, with no node removed.
        low, high, remaining_count = component_low, component_high, component_size
        if removed_node < node_count and component_mask[removed_node]:
            low, high = (
                (low & ~(1 << removed_node), high) if removed_node < 64 else (low, high & ~(1 << (removed_node - 64)))
            )
            remaining_count -= 1
        for node in range(node_count):
            if _get_bit(low, high, node):
                distance_sum, unreached_low, unreached_high = _search_breadth_first(adjacency, node, low, high)
                path_lengths[removed_node] += (
                    distance_sum + component_size * (_count_bits(unreached_low) + _count_bits(unreached_high))
                ) / max(remaining_count * (remaining_count - 1), 1)
                neighbors_low, neighbors_high = adjacency[2 * node] & low, adjacency[2 * node + 1] & high
                degree, closed_pair_count = _count_bits(neighbors_low) + _count_bits(neighbors_high), 0
                for base, neighbors in ((0, neighbors_low), (64, neighbors_high)):
                    while neighbors:
                        neighbor = base + _count_bits(~neighbors & (neighbors - 1))
                        closed_pair_count += _count_bits(adjacency[2 * neighbor] & neighbors_low) + _count_bits(
                            adjacency[2 * neighbor + 1] & neighbors_high
                        )
                        neighbors &= neighbors - 1
                clustering[removed_node] += closed_pair_count / max(degree * (degree - 1), 1) / remaining_count
    return (
        path_lengths[:node_count] - path_lengths[node_count],
        np.abs(clustering[:node_count] - clustering[node_count]),
        component_mask,
    )
