"""Adds the `synrank` object to documents that scripts write with `helpers.bulk`, before or after the write."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from synrank.core.errors import InvalidInputError
from synrank.core.parallel import map_in_processes
from synrank.indexer.catalog import OpenIndex
from synrank.indexer.documents.columns import Column
from synrank.indexer.engines.cluster.documents import to_cluster_source
from synrank.indexer.engines.interface import ScanFilter
from synrank.indexer.engines.write_resolution import WriteRequest
from synrank.indexer.ingest.batching import split_into_chunks
from synrank.indexer.ingest.operations import Operation
from synrank.indexer.ingest.preparation import prepare_writes

Action = dict[str, Any]

_BULK_OPTIONS = {
    "_op_type",
    "_index",
    "_id",
    "_routing",
    "routing",
    "pipeline",
    "version",
    "version_type",
    "if_seq_no",
    "if_primary_term",
}


def annotate_actions(index: OpenIndex, actions: Iterable[Action], workers: int) -> Iterator[Action]:
    """Yield the bulk `actions` with a `synrank` object added to each complete source.

    A partial update cannot be analysed without the rest of its document, so it clears the analysis and the document
    counts as unanalysed. A source that fails analysis is passed through unanalysed: the caller decides what is stored.
    """
    generation, pending_actions = index.manifest.generation, deque[Action]()

    def generate_operations() -> Iterator[Operation]:
        for action in actions:
            options = {key: value for key, value in action.items() if key in _BULK_OPTIONS}
            source = action.get("_source", {key: value for key, value in action.items() if key not in options})
            if options.get("_index", index.name) != index.name:
                raise InvalidInputError(f"An action is for index {options['_index']!r}, not {index.name!r}.")
            is_full_write = options.get("_op_type", "index") in ("index", "create")
            pending_actions.append({**(options if is_full_write else action), "_index": index.name})
            yield Operation(source if is_full_write else None, id=options.get("_id"))

    for chunk, prepared in map_in_processes(
        partial(prepare_writes, index.mapper, None), split_into_chunks(generate_operations()), workers
    ):
        for operation, write in zip(chunk, prepared, strict=True):
            pending_action = pending_actions.popleft()
            if isinstance(write, WriteRequest) and write.document:
                source = msgspec.json.decode(msgspec.json.encode(to_cluster_source(write.document, generation)))
                yield {**pending_action, "_id": write.id, "_source": source}
            elif operation.document is not None:
                yield {**pending_action, "_source": operation.document}
            elif isinstance(pending_action.get("doc"), dict):
                yield {
                    **pending_action,
                    "doc": {**pending_action["doc"], "synrank": {"generation": None, "sample_key": None}},
                }
            else:
                yield pending_action


def find_unanalysed_operations(index: OpenIndex, *, thorough: bool = False) -> Iterator[Operation]:
    """Yield an update for each document written directly to the cluster without analysis, or with an outdated column.

    `thorough` also finds sources that were modified there after their analysis.
    """
    fingerprints = index.mapper.fingerprints
    scan_filters = [ScanFilter(analysed=False), ScanFilter(current_fingerprints=() if thorough else fingerprints)]
    batches = (
        batch for scan_filter in scan_filters for batch in index.store.scan_documents([Column.SOURCE], scan_filter)
    )
    for document in chain.from_iterable(batches):
        if document.digest and document.fingerprints == fingerprints:
            continue
        # An empty update analyses the source as of write time, so it cannot overwrite a later edit.
        yield Operation({}, "update", document.id)
