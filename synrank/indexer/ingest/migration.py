"""Migration of an index from format 1: its sources are analysed into a new generation, which is then activated."""

import time

import msgspec

from synrank.core.parallel import get_cpu_count
from synrank.indexer.artifacts import Artifact, get_idf_artifact_name
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.indexer.engines.interface import Engine, StaleGenerationError
from synrank.indexer.ingest.generations import copy_documents, delete_generation, get_live_generation
from synrank.indexer.ingest.operations import Operation
from synrank.indexer.settings import Manifest
from synrank.indexer.statistics import StatisticsSnapshot
from synrank.lexicon.registry import LexiconRegistry


def migrate_index(engine: Engine, lexicons: LexiconRegistry, name: str, old_manifest: Manifest) -> None:
    """Migrate index `name`, or wait until another process has done so. The caller then reads the manifest again.

    Writes are blocked throughout, which also excludes other migrations. The old generation is only read until the new
    one is live, so a killed migration starts again at the next open. Artifacts have the same encoding in both formats.
    """
    settings = msgspec.structs.replace(old_manifest.settings, timezone="UTC")  # Format 1 read every date in UTC.
    manifest = Manifest.create_generation(settings, lexicons.get_fingerprints())
    try:
        old_store = engine.open_store(name, old_manifest)
        with old_store.block_writes(manifest.generation):
            for generation in set(engine.list_generations(name)) - {old_manifest.generation}:
                delete_generation(engine, name, generation)
            store = engine.create_generation(name, manifest)
            idf_data = engine.read_artifact(name, get_idf_artifact_name(old_manifest.generation))
            engine.write_artifact(name, get_idf_artifact_name(manifest.generation), idf_data)
            # A document that was written directly to a cluster may have no text, and must be carried over regardless.
            mapper = DocumentMapper.from_artifact(lexicons, manifest.settings, idf_data, is_lenient=True)
            operations = (Operation(source, id=id) for id, source in old_store.scan_format_1_sources())
            copy_documents(store, mapper, operations, get_cpu_count())
            store.refresh_index()
            engine.write_artifact(name, Artifact.STATISTICS, StatisticsSnapshot.from_store(store).to_bytes())
            if not engine.activate_generation(name, manifest, replacing=old_manifest.generation):
                return
    except StaleGenerationError:
        if get_live_generation(engine, name) == old_manifest.generation:
            raise
        return
    time.sleep(engine.staleness_seconds)
    delete_generation(engine, name, old_manifest.generation)
