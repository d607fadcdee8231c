"""A very long document is searchable to its end, and does not change other searches."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from synrank.indexer.documents.columns import MAX_SECTION_TOKENS
from synrank.indexer.engines.interface import EngineQuery
from synrank.lexicon.analysis.token_batch import TokenBatch, hash_terms, truncate_sections

BOOK = {"id": "book", "title": "Collected notes", "text": "river stone cloud. " * 100_000 + "The zeppelin landed."}


def test_the_end_of_a_long_document_is_scored_and_highlighted(create_index):
    index = create_index(BOOK, *(f"harbour view {number}" for number in range(30)))
    (hit,) = index.search("zeppelin", fields=["title", "text"], explain=True).hits
    assert hit.highlight["text"].endswith("The <mark>zeppelin</mark> landed.")
    assert [match.document for match in hit.explanation.matches] == ["zeppelin"]
    last_hit = index.search("zeppelin harbour", sort="-_id", size=31).hits[-1]
    assert (last_hit.id, "<mark>zeppelin</mark>" in last_hit.highlight["text"]) == ("book", True)


def test_a_retrieval_reads_a_bounded_part_of_a_long_document(create_index):
    candidates = create_index(BOOK).open_generation().store.retrieve_candidates(EngineQuery())
    assert candidates.token_batch.lengths.tolist() == [2 + MAX_SECTION_TOKENS]


def test_a_long_document_does_not_change_the_mean_length(create_index, sample):
    index = create_index(*sample)
    mean_length = index.open_generation().collection_statistics.mean_length
    index.add([BOOK])
    statistics = index.open_generation().collection_statistics
    assert (statistics.words.document_count, statistics.mean_length) == (len(sample) + 1, mean_length)
    assert statistics.words.get_document_frequency(hash_terms(["zeppelin"])).tolist() == [1]


@given(
    st.lists(st.lists(st.sampled_from(["running", "医生", "。", "𠀀", "x"])).map(" ".join), min_size=1),
    st.integers(1, 5),
)
def test_truncation_keeps_the_first_tokens_of_each_section(context, sections, max_tokens):
    def list_sections(batch):
        positions = np.split(np.arange(batch.section_offsets[-1]), batch.section_offsets[1:-1])
        return [batch.get_encoded_tokens(section_positions) for section_positions in positions]

    batch = context.mapper.analyze_fields([sections])
    truncated_batch = TokenBatch([truncate_sections(batch.token_streams[0], max_tokens)])
    assert list_sections(truncated_batch) == [tokens[:max_tokens] for tokens in list_sections(batch)]
