"""Diagnostic checks of the configured engine, on a temporary index, and of the lexicons."""

import secrets
from collections.abc import Callable
from typing import Literal

import msgspec

from synrank.client.client import Client
from synrank.client.index import Index
from synrank.core.errors import SynrankError
from synrank.indexer.artifacts import Artifact
from synrank.lexicon.installer import describe_lexicons

_DOCUMENTS = [
    {"id": "1", "title": "大夫的建议", "text": "大夫提醒大家多喝水。", "price": 10, "label": "health"},
    {"id": "2", "title": "多喝水", "text": "大夫说，天热要注意补水和休息。", "price": 2, "label": "health"},
    {"id": "3", "title": "Running shoes", "text": "Light shoes for long runs.", "price": 30, "label": "sport"},
]


class Check(msgspec.Struct):
    name: str
    state: Literal["ok", "note", "failed"]
    detail: str = ""


def run_checks(client: Client) -> list[Check]:
    checks = [
        Check(
            lexicon.name,
            "ok"
            if lexicon.installed and not (lexicon.name == "hownet" and client.lexicons.get_hownet_warnings())
            else "note",
            lexicon.state,
        )
        for lexicon in describe_lexicons(client.lexicons)
    ]
    try:
        checks.append(Check("engine", "ok", f"{client.engine.check_health()}, {client.engine.description}"))
        checks += [
            Check("index", "note", mismatch)
            for name in client.indexes()
            for mismatch in client.catalog.describe_mismatches(name)
        ]
    except SynrankError as error:
        return [*checks, Check("engine", "failed", str(error))]
    index = client.index(f"synrank-doctor-{secrets.token_hex(4)}")
    try:
        for name, run_check in _build_engine_checks(index).items():
            try:
                checks.append(Check(name, "ok") if run_check() else Check(name, "failed", "The result was wrong."))
            except SynrankError as error:
                return [*checks, Check(name, "failed", str(error))]
    finally:
        if Artifact.MANIFEST in client.engine.get_artifact_versions(index.name):
            index.drop()
    return checks


def _build_engine_checks(index: Index) -> dict[str, Callable[[], bool]]:
    def search_ids(query: str, **options: object) -> list[str]:
        return [hit.id for hit in index.search(query, **options).hits]

    return {
        "write": lambda: all(outcome.ok for outcome in index.add(_DOCUMENTS)),
        "search": lambda: search_ids("shoe") == ["3"],
        "filter and sort": lambda: search_ids("", filters={"price": {"lt": 20}}, sort="price") == ["2", "1"],
        "facets": lambda: index.search("", facets=["label"]).facets == {"label": {"health": 2, "sport": 1}},
        "similar": lambda: [hit.id for hit in index.similar("1").hits] == ["2"],
        "update": lambda: index.update("3", {"price": 1}).ok and index.get("3").document["price"] == 1,
        "synonyms": lambda: bool(index.set_vocabulary(synonyms=["sneaker, shoe"])) and search_ids("sneaker") == ["3"],
        "rebuild": lambda: not index.rebuild() and len(list(index.export())) == len(_DOCUMENTS),  # type: ignore[func-returns-value]
        "delete": lambda: index.delete("3").ok and search_ids("shoe") == [],
    }
