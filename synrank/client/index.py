"""The operations on one index."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from synrank.client.index_writer import IndexWriter, StrPath, emit_warning
from synrank.core.errors import InvalidInputError
from synrank.core.parallel import get_cpu_count
from synrank.core.parsing import convert_value
from synrank.indexer.artifacts import Artifact
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_mapping import FieldMapping, Source, validate_id
from synrank.indexer.engines.cluster.connection import Connection, ConnectionConfig
from synrank.indexer.engines.cluster.engine import ClusterEngine
from synrank.indexer.engines.interface import ScanFilter
from synrank.indexer.files.writers import export_sources
from synrank.indexer.ingest.annotate import annotate_actions, find_unanalysed_operations
from synrank.indexer.ingest.backup import back_up_index
from synrank.indexer.ingest.filtered_deletion import delete_matching_documents
from synrank.indexer.ingest.generations import scan_all_documents
from synrank.indexer.ingest.operations import Operation, Outcome, WarningHandler
from synrank.indexer.ingest.rebuild import rebuild_index
from synrank.indexer.ingest.source_index import SourceIndex
from synrank.indexer.ingest.sync import sync_index
from synrank.indexer.settings import Settings
from synrank.lexicon.resources.synonym_map import SynonymMap, Vocabulary
from synrank.offline.labelling.report import DEFAULT_PREDICTION_FIELD, LabelReport, label_index
from synrank.offline.relevance.evaluation import Evaluation, evaluate_methods
from synrank.offline.relevance.judgments import read_judgments
from synrank.offline.relevance.tuning import Tuning, tune_weights
from synrank.offline.requests import LabelOptions
from synrank.offline.results import Clustering
from synrank.reranker.query.filters import parse_filters
from synrank.reranker.requests import DeleteRequest, Filters
from synrank.reranker.results import Result


class Status(Result):
    name: str
    documents: int
    unanalysed: int
    """The count of documents written directly to the cluster without a `synrank` object, which are not searchable."""
    format: int
    settings: dict[str, Any]
    tuned: bool
    warnings: list[str] | None = None


class Index(IndexWriter):
    """A handle from `Client.index`. Options are those of the matching HTTP request, with `from_` for `from`."""

    # Documents

    def copy_from(
        self,
        source: str,
        *,
        engine: str | None = None,
        since_field: str | None = None,
        allow_mass_deletion: bool = False,
        on_warning: WarningHandler = emit_warning,
        **credentials: Any,
    ) -> Iterator[tuple[Operation, Outcome]]:
        """Sync this index with the ordinary cluster index `source`, including deletions, as the result is iterated.

        `engine` defaults to this index's cluster. Each of `credentials` defaults to SYNRANK_SOURCE_ and its name in
        upper case. Deleting over half of this index needs `allow_mass_deletion`.
        """
        config = ConnectionConfig.from_environment(engine, "SYNRANK_SOURCE", **credentials)
        if config.url or config.cloud_id:
            connection = Connection(config)
        elif isinstance(self._catalog.engine, ClusterEngine):
            connection = self._catalog.engine.connection
        else:
            raise InvalidInputError("Name the cluster that holds the source, with --from-engine URL or --engine URL.")
        if generation := self._catalog.find_index(self.name, fresh=True):
            self._validate_settings(generation)
        return sync_index(
            self._catalog,
            self.name,
            self._settings,
            SourceIndex(connection, source),
            since_field,
            get_cpu_count(),
            allow_mass_deletion=allow_mass_deletion,
            on_warning=on_warning,
        )

    def delete_documents(self, ids: Sequence[str | int] | None = None, filters: Filters | None = None) -> int:
        """Delete the documents with `ids`, or those that match `filters`, and return their count."""
        return self.run_deletion(convert_value({"ids": ids, "filters": filters}, DeleteRequest))

    def run_deletion(self, request: DeleteRequest) -> int:
        if (request.ids is None) == (request.filters is None) or request.filters == {}:
            raise InvalidInputError("Specify either ids or at least one filter. To delete everything, drop the index.")
        if request.ids is None:
            filters = parse_filters(request.filters or {}, self.open_generation(), strict=True)
            if not filters:
                raise InvalidInputError("filters has no condition. To delete everything, drop the index.", "filters")
            return delete_matching_documents(self._catalog, self.name, ScanFilter(filters=filters))
        operations = [Operation(action="delete", id=validate_id(id, "ids")) for id in request.ids]
        results = self.write_operations(operations, create=False)
        return sum(outcome.result == "deleted" for _, outcome in results)

    def export(self) -> Iterator[Source]:
        """Return an iterator over the full source of every document, in unspecified order."""
        generation = self.open_generation()
        batches = scan_all_documents(generation.store, [Column.SOURCE])
        return export_sources((document for batch in batches for document in batch), generation.mapper.field_mapping)

    def annotate(self, actions: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Add the `synrank` object to each of `actions`, for `helpers.bulk` directly to the cluster."""
        return annotate_actions(self.create().open_generation(), actions, get_cpu_count())

    # Reports

    def render_cluster_report(self, clustering: Clustering, method: str) -> str:
        """Return `clustering` as a self-contained HTML page, with documents plotted by the similarity `method`."""
        from synrank.offline.clustering.report import render_html_report  # Jinja is slow to import.

        return render_html_report(self.open_generation(), clustering, method)

    def label(self, *, write: bool = False, field: str = DEFAULT_PREDICTION_FIELD, **options: Any) -> LabelReport:
        """Cross-validate the labels. With `write`, store a prediction in `field` of each unlabelled document."""
        return label_index(self._catalog, self.name, convert_value(options, LabelOptions), field if write else None)

    # Relevance

    def evaluate(
        self,
        judgments: StrPath,
        methods: Sequence[str] = ("auto",),
        *,
        limit: int | None = None,
        runs: StrPath | None = None,
    ) -> Evaluation:
        return evaluate_methods(
            self.open_generation(), read_judgments(Path(judgments), limit), methods, Path(runs) if runs else None
        )

    def tune(self, judgments: StrPath, *, limit: int | None = None, save: bool = True) -> Tuning:
        return tune_weights(self.open_generation(), read_judgments(Path(judgments), limit), save=save)

    def reset_weights(self) -> None:
        self.open_generation().save_artifact(Artifact.WEIGHTS, None)

    def vocabulary(self) -> Vocabulary:
        return self.open_generation().vocabulary

    def set_vocabulary(self, *, sources: Mapping[str, str] | None = None, **lists: Any) -> Vocabulary:
        """Replace the `lists` passed: synonyms, forbidden, protected, disabled. If one is invalid, nothing changes.

        `sources` maps each list name to its file, for error messages.
        """
        return self.edit_vocabulary(replace=lists, sources=sources)

    def edit_vocabulary(
        self,
        *,
        add: Mapping[str, Sequence[str]] | None = None,
        remove: Sequence[str] = (),
        enable: Sequence[str] = (),
        replace: Mapping[str, Any] | None = None,
        sources: Mapping[str, str] | None = None,
    ) -> Vocabulary:
        """Apply one atomic edit, so that concurrent edits are all kept. `add` and `replace` map list names to lines.

        The lines in `remove` are taken out of any list, and the lexicons in `enable` out of `disabled`.
        """
        generation, additions = self.open_generation(), convert_value(add or {}, Vocabulary)
        removals, enabled_lexicons = convert_value(remove, list[str]), convert_value(enable, list[str])

        def apply_edit(stored_json: bytes | None) -> bytes:
            vocabulary = convert_value(msgspec.json.decode(stored_json or b"{}") | dict(replace or {}), Vocabulary)
            vocabulary = vocabulary.edit_lines(additions, removals, enabled_lexicons)
            SynonymMap(vocabulary, generation.mapper.analyzer, sources)
            return msgspec.json.encode(vocabulary)

        edited_json = generation.engine.update_artifact(self.name, Artifact.VOCABULARY, apply_edit)
        self.open_generation()  # This process applies the edit at once.
        return msgspec.json.decode(edited_json, type=Vocabulary)

    # Index lifecycle

    def create(self, default_settings: Settings | None = None) -> Index:
        """Create the index now, rather than at the first write, with `default_settings` or the handle's settings."""
        generation = self._catalog.create_index(self.name, default_settings or self._settings)
        self._validate_settings(generation)
        return self

    def exists(self) -> bool:
        return self._catalog.find_index(self.name, fresh=True) is not None

    def get_settings(self) -> Settings:
        return self.open_generation().manifest.settings

    def get_field_mapping(self) -> FieldMapping:
        return self.open_generation().mapper.field_mapping

    def status(self) -> Status:
        generation = self.open_generation()
        settings = msgspec.structs.asdict(generation.manifest.settings)
        return Status(
            name=self.name,
            documents=generation.store.count_documents(),
            unanalysed=generation.store.count_documents(ScanFilter(analysed=False)),
            format=generation.manifest.format,
            settings=settings | {key: len(settings[key]) for key in ("dictionary", "stop_words")},
            tuned=Artifact.WEIGHTS in generation.versions,
            warnings=[*self._catalog.describe_mismatches(self.name), *generation.describe_pending_work()] or None,
        )

    def rebuild(self, *, progress: Callable[[int], object] = lambda _: None, **settings: Any) -> None:
        """Reanalyse every document with `settings` changed, while the index continues to serve requests.

        `fields` is merged into the searched fields, and a weight of 0 removes a field.
        """
        current_settings = msgspec.structs.asdict(self.open_generation().manifest.settings)
        fields = current_settings["fields"] | convert_value(settings.get("fields", {}), dict[str, float])
        settings["fields"] = {name: weight for name, weight in fields.items() if weight}
        settings |= {role: None for role in ("title_field", "text_field", "label_field") if settings.get(role) == ""}
        rebuild_index(
            self._catalog, self.name, convert_value(current_settings | settings, Settings), get_cpu_count(), progress
        )
        self._explicit_settings = {}

    def catch_up(self, *, thorough: bool = False) -> list[Outcome]:
        """Analyse documents written directly to the cluster, rewrite outdated columns and recompute the statistics."""
        generation = self.open_generation()
        generation.store.refresh_index()
        return [
            outcome
            for _, outcome in self.write_operations(
                find_unanalysed_operations(generation, thorough=thorough), refresh_statistics=True, create=False
            )
        ]

    def backup(self, path: StrPath) -> int:
        """Write the whole index to the file `path`, for `Client.restore`. Return the number of documents."""
        self.open_generation()
        return self._catalog.run_with_index(self.name, lambda generation: back_up_index(generation, Path(path)))

    def drop(self) -> None:
        self._catalog.drop_index(self.name)
