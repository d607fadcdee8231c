"""Backing up an index to a file, and restoring it as a new generation on any engine."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

from synrank.core.errors import ConflictError
from synrank.indexer.artifacts import Artifact, get_idf_artifact_name
from synrank.indexer.backup_file import (
    ARTIFACT_CHUNK_BYTES,
    ArtifactChunk,
    BackupReader,
    DocumentRecord,
    Header,
    Record,
    write_backup_file,
)
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.indexer.engines.interface import Engine
from synrank.indexer.ingest.generations import copy_documents, scan_all_documents
from synrank.indexer.ingest.operations import Operation
from synrank.indexer.ingest.staging import StagedGeneration
from synrank.indexer.settings import Manifest
from synrank.indexer.statistics import StatisticsSnapshot

_INDEX_ARTIFACTS = [artifact for artifact in Artifact if artifact != Artifact.MANIFEST]
_IDF_RECORD_NAME = "idf"


def back_up_index(index: OpenIndex, path: Path) -> int:
    """Write `index` to `path`, and return the number of documents."""
    document_count = 0
    artifact_names = {artifact.value: artifact.value for artifact in _INDEX_ARTIFACTS}
    artifact_names[_IDF_RECORD_NAME] = get_idf_artifact_name(index.manifest.generation)

    def generate_records() -> Iterator[Record]:
        nonlocal document_count
        for record_name, artifact in artifact_names.items():
            data = index.engine.read_artifact(index.name, artifact) or b""
            for start in range(0, len(data), ARTIFACT_CHUNK_BYTES):
                yield ArtifactChunk(record_name, data[start : start + ARTIFACT_CHUNK_BYTES])
        index.store.refresh_index()
        for batch in scan_all_documents(index.store, [Column.SOURCE]):
            document_count += len(batch)
            yield from (DocumentRecord(document.id, document.source) for document in batch)

    write_backup_file(path, Header(index.name, index.manifest.settings), generate_records())
    return document_count


def restore_index(
    catalog: Catalog, name: str, reader: BackupReader, workers: int, progress: Callable[[int], object], *, replace: bool
) -> None:
    """Restore `reader` as index `name`. Nothing becomes visible until the whole file has been verified."""
    engine, live_index = catalog.engine, catalog.find_index(name, fresh=True)
    if live_index and not replace:
        raise ConflictError(
            f"Index {name!r} exists in {engine.description}. "
            "Restore under another name, or replace it with --yes (replace=True).",
            "index",
        )
    artifacts, operations = _split_records(reader.read_records())
    manifest = Manifest.create_generation(reader.header.settings, catalog.lexicons.get_fingerprints())
    generation = StagedGeneration(catalog, name, manifest, live_index)
    with generation.create_store() as store:
        idf_data = artifacts.get(_IDF_RECORD_NAME)
        engine.write_artifact(name, get_idf_artifact_name(manifest.generation), idf_data)
        # A document that was written directly to a cluster may have no text, and must be restored regardless.
        mapper = DocumentMapper.from_artifact(catalog.lexicons, manifest.settings, idf_data, is_lenient=True)
        copy_documents(store, mapper, operations, workers, progress)
        store.refresh_index()
        if Artifact.STATISTICS not in artifacts:
            artifacts[Artifact.STATISTICS] = StatisticsSnapshot.from_store(store).to_bytes()
        with live_index.store.block_writes(manifest.generation) if live_index else nullcontext():
            previous_artifacts = {artifact.value: engine.read_artifact(name, artifact) for artifact in _INDEX_ARTIFACTS}
            try:
                _write_artifacts(engine, name, artifacts)
                generation.activate_generation()
            except BaseException:
                if not generation.is_live():
                    _write_artifacts(engine, name, previous_artifacts)
                raise
    catalog.open_index(name, fresh=True)
    generation.delete_outdated_generations()


def _split_records(records: Iterator[Record]) -> tuple[dict[str, bytes], Iterator[Operation]]:
    """Return the artifacts, which precede the documents, and a lazy operation for each document."""
    chunks, first_documents = defaultdict[str, list[bytes]](list), list[Record]()
    for record in records:
        if isinstance(record, DocumentRecord):
            first_documents.append(record)
            break
        chunks[record.name].append(record.data)
    operations = (
        Operation(record.source, id=record.id)
        for record in chain(first_documents, records)
        if isinstance(record, DocumentRecord)
    )
    return {name: b"".join(parts) for name, parts in chunks.items()}, operations


def _write_artifacts(engine: Engine, name: str, artifacts: Mapping[str, bytes | None]) -> None:
    for artifact in _INDEX_ARTIFACTS:
        engine.write_artifact(name, artifact, artifacts.get(artifact))
