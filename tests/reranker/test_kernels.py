"""Compare each compiled kernel with a reference implementation of its formula."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.indexer.documents.keywords import small_world
from synrank.lexicon.analysis.token_batch import hash_terms
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.preparation import prepare_query
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.matching.proximity import WINDOW_TOKENS
from synrank.reranker.scoring.signals import SIGNALS
from synrank.reranker.scoring.weights import list_usable_signals
from synrank.reranker.similarity import get_similarity, load_similarities, lsa
from synrank.reranker.similarity.dense_vectors import normalize_rows, to_csr_matrix

WORDS = "医生 大夫 病人 先生 男装 女装 鲤鱼 苹果 父亲 和尚 中医 钓鱼 城市 dog fox qzxv".split()  # noqa: SIM905
phrase = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12)
phrases = st.lists(phrase, min_size=1, max_size=4)


def compute_matrix(name, left, right, context):
    a, b = (context.mapper.analyze_texts([" ".join(words) for words in texts]) for texts in (left, right))
    return get_similarity(name).compute_matrix(a, b, context)


def matches_reference(name, formula, left, right, context):
    return compute_matrix(name, left, right, context) == pytest.approx(
        np.array([[formula(a, b) for b in right] for a in left]), abs=1e-5
    )


def compute_cosine(a, b):
    return sum(a[key] * b.get(key, 0) for key in a) / math.hypot(*a.values()) / math.hypot(*b.values())


@given(left=phrases, right=phrases)
def test_cd_sim(context, left, right):
    def count_shared_levels(left_code, right_code):
        level_count = sum(left_code[:prefix_length] == right_code[:prefix_length] for prefix_length in (1, 2, 4, 5, 7))
        return 4 if level_count == 5 and left_code.endswith("#") else level_count

    def compute_word_similarity(a, b):
        left_codes, right_codes = context.lexicons.thesaurus.get_codes(SparseRows.from_single_keys(hash_terms([a, b])))
        return (
            1
            if a == b
            else max(
                (
                    count_shared_levels(left_code, right_code) / 5
                    for left_code in left_codes
                    for right_code in right_codes
                ),
                default=0,
            )
        )

    def compute_text_similarity(a, b):
        a, b = set(a), set(b)
        return (
            sum(max(compute_word_similarity(x, y) for y in b) for x in a)
            + sum(max(compute_word_similarity(x, y) for x in a) for y in b)
        ) / (len(a) + len(b))

    assert matches_reference("cd_sim", compute_text_similarity, left, right, context)


@given(left=phrases, right=phrases)
def test_ccs(context, left, right):
    def compute_ccs(a, b):
        a, b = list(dict.fromkeys(a)), list(dict.fromkeys(b))
        shared = [word for word in a if word in b]
        if not shared:
            return 0
        heads = [word for word in shared if not any(pair[1] == word for pair in set(pairwise(a)) & set(pairwise(b)))]
        r1, r2 = np.arange(len(heads)) + 1, np.array([sorted(heads, key=b.index).index(word) + 1 for word in heads])
        overlap = 2 * len(shared) / (len(a) + len(b))
        return overlap * (1 - np.linalg.norm(r1 - r2) / np.linalg.norm(r1 + r2)) + (1 - overlap) * overlap

    assert matches_reference("ccs", compute_ccs, left, right, context)


def test_ccs_scores_best_matching_sentence(embedded):
    article = "Nothing to see in this sentence. " * 20 + "The quick brown fox. And more after it."
    assert embedded.compare("the quick brown fox", article, "ccs").score == 1


@given(a=st.lists(st.sampled_from(WORDS[:4]), min_size=1, max_size=150), right=phrases)
def test_lcs(context, a, right):
    def compute_lcs(a, b):
        row = [0] * (len(b) + 1)
        for x in a:
            previous_row = row[:]
            for column, y in enumerate(b, 1):
                row[column] = previous_row[column - 1] + 1 if x == y else max(previous_row[column], row[column - 1])
        return 2 * row[-1] / (len(a) + len(b))

    assert matches_reference("lcs", compute_lcs, [a, a * 9], [*right, a[::-1] * 9], context)


@given(left=phrases, right=phrases)
def test_overlap_and_cosine(context, left, right):
    def compute_tfidf(words):
        return {
            w: (1 + math.log(n)) * context.statistics.words.get_idf(hash_terms([w]))[0]
            for w, n in Counter(words).items()
        }

    assert matches_reference(
        "overlap", lambda a, b: 2 * len({*a} & {*b}) / (len({*a}) + len({*b})), left, right, context
    )
    assert matches_reference(
        "cosine", lambda a, b: compute_cosine(compute_tfidf(a), compute_tfidf(b)), left, right, context
    )


@given(left=phrases, right=phrases)
def test_hownet_expansion(context, left, right):
    hownet = context.lexicons.hownet
    paths = [hownet.get_ancestor_names(sememe_id) for sememe_id in range(len(hownet.names))]

    def expand_terms(words):
        vector = defaultdict(float)
        for word, count in Counter(words).items():
            vector[word] = weight = count * math.log(
                context.statistics.words.compute_inverse_frequency(hash_terms([word]))[0] + 0.01
            )
            for sememe_path in (paths[sememe_id] for sememe_id in hownet.find_sememes(hash_terms([word])).keys):
                descendants = [path for path in paths if path[: len(sememe_path)] == sememe_path]
                for d, name in list(enumerate(reversed(sememe_path)))[1:]:
                    vector[name] += weight * 1.6 / (d + 1.6) * 0.5**d
                for path in descendants:
                    d, level = len(path) - len(sememe_path), sum(len(other) == len(path) for other in descendants)
                    vector[path[-1]] += weight * 1.6 / (d + 1.6) * 0.8**d / math.sqrt(level)
        return vector

    assert matches_reference(
        "hownet", lambda a, b: compute_cosine(expand_terms(a), expand_terms(b)), left, right, context
    )


def test_lsa_equals_cosine_after_svd(demo, sample):
    context = ScoringContext.from_index(demo.open_generation())
    rows = lsa.METHOD.transform_texts(context.mapper.analyze_texts([d["text"] for d in sample[:25]]), context)
    left, values, _ = np.linalg.svd(to_csr_matrix(rows, OrdinalMap.from_keys(rows.keys)).toarray(), full_matrices=False)
    reduced = normalize_rows(left[:, :5] * values[:5])
    nonzero_mask = np.linalg.norm(left[:, :5], axis=1) > 1e-2
    scores = lsa.build_scorer(rows, context, rank=5)(rows)
    assert scores[nonzero_mask][:, nonzero_mask] == pytest.approx(
        (reduced @ reduced.T).clip(0)[nonzero_mask][:, nonzero_mask], abs=1e-2
    )


@pytest.mark.parametrize("name", sorted(load_similarities().keys() - {"space"}))
@given(left=phrases, right=phrases)
def test_every_method_is_bounded_and_batch_independent(context, name, left, right):
    scores = compute_matrix(name, left, [*right, []], context)
    assert ((scores >= 0) & (scores <= 1 + 1e-6)).all()
    assert scores[-1, 0] == pytest.approx(compute_matrix(name, left[-1:], right[:1], context)[0, 0], abs=1e-5)
    assert not scores[:, -1].any()


@given(
    query=phrase,
    documents=st.lists(st.tuples(phrase, st.lists(st.sampled_from(WORDS), max_size=40)), min_size=1, max_size=4),
)
def test_match_features_equal_reference(context, query, documents):
    analyzed_query = prepare_query(" ".join(query), context)
    batch = context.mapper.analyze_fields([[" ".join(field) for field in fields] for fields in documents])
    features = MatchFeatures(analyzed_query, batch, [2.0, 1.0])
    term_weights = dict(zip(analyzed_query.terms, analyzed_query.normalized_weights.tolist(), strict=True))
    for row, (title, body) in enumerate(documents):
        words, concatenated = title + body, ["".join(title), "".join(body)]
        assert features.exact_tf[row].tolist() == [
            2 * title.count(word) + body.count(word) for word in analyzed_query.terms
        ]
        assert features.matches.characters.singles[row].tolist() == [
            2 * concatenated[0].count(c) + concatenated[1].count(c) for c in analyzed_query.characters
        ]
        pairs = [
            2 * list(pairwise(concatenated[0])).count(p) + list(pairwise(concatenated[1])).count(p)
            for p in analyzed_query.character_pairs
        ]
        assert features.matches.characters.pairs[row].tolist() == pairs
        best = max(
            sum(term_weights.get(word, 0) for word in set(words[start : start + WINDOW_TOKENS]))
            for start in range(len(words))
        )
        assert features.matches.proximity.window_scores[row] == pytest.approx(best, abs=1e-5)
        early = sum(weight / (1 + words.index(word) / 8) for word, weight in term_weights.items() if word in words)
        assert features.matches.proximity.position_scores[row] == pytest.approx(early, abs=1e-5)
    for name in list_usable_signals(context):
        values = SIGNALS[name].compute(features)
        assert ((values >= 0) & (values <= 1 + 1e-4)).all(), name


@given(st.integers(0, 1000), st.sampled_from([6, 20, 70]))
def test_small_world_removal_effects(seed, node_count):
    sequence = np.random.default_rng(seed).integers(0, node_count, 2 * node_count).astype(np.int32)
    graph = networkx.Graph([(a, b) for gap in (1, 2) for a, b in zip(sequence, sequence[gap:], strict=False) if a != b])

    def measure_graph(subgraph):
        lengths = dict(networkx.all_pairs_shortest_path_length(subgraph))
        total = sum(lengths[a].get(b, len(graph)) for a in subgraph for b in subgraph)
        return np.array([total / max(len(subgraph) * (len(subgraph) - 1), 1), networkx.average_clustering(subgraph)])

    paths, clustering, connected = small_world.compute_removal_effects(
        small_world.build_adjacency(sequence, np.zeros(2 * node_count, bool)), node_count
    )
    assert set(np.flatnonzero(connected)) == set(graph)
    node = max(graph)
    change = measure_graph(graph.subgraph(set(graph) - {node})) - measure_graph(graph)
    assert (paths[node], clustering[node]) == pytest.approx((change[0], abs(change[1])))
