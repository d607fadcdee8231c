"""Parsers that convert HowNet's distribution formats to synrank's glossary and sememe tree."""

import io
import pickle
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from synrank.core.decoding import decode_text
from synrank.core.errors import InvalidInputError

_TREE_LINE = re.compile(r"(?m)^\s*(\d+)\s+(\S.*?)\]?\s+(\d+)\s*$")  # WHOLE.DAT has one stray bracket.
_GLOSSARY_LINE = re.compile(r"(?m)^([^\t\n]+)\t[^\t\n]*\t([^\t\n]*[|{][^\t\n]*)$")
_INDENTED_TREE_LINE = re.compile(r"(?m)^([-\s│├└]*?[-├└]) \{([^}]+)\}")
_TRIPLE = re.compile(r"(?m)^(\S+) hypernym (\S+)\s*$")
_NESTED_SEMEME = re.compile(r'(?:(\w+)=)?[{"]([^{}":,=~?$]+)')


@dataclass
class HowNetFiles:
    """The parsed content of HowNet files. A sense is (word, definition); a tree node is (name, parent index)."""

    senses: list[tuple[str, str]] = field(default_factory=list)
    tree: list[tuple[str, int]] = field(default_factory=list)
    partial_tree: list[tuple[str, int]] = field(default_factory=list)
    """OpenHowNet's triples cover only half of its sememes, so any other tree is preferred."""

    def read_path(self, name: str, data: bytes) -> None:
        """Detect the format of `data` from its content and add its senses or tree. Ignore data that is not HowNet's."""
        if data.startswith(b"\x80"):
            records = _load_restricted_pickle(name, data)
            self.senses += _flatten_senses(records.values() if isinstance(records, dict) else ())
            return
        text = decode_text(data, name).replace("\r", "")
        if "\nDEF=" in text:
            self.senses += _flatten_senses(_parse_text_records(text))
        elif senses := _GLOSSARY_LINE.findall(text):
            self.senses += [(word.strip(), definition.strip()) for word, definition in senses]
        elif "|" in text and (nodes := _TREE_LINE.findall(text)):
            node_indices = {node_id: len(self.tree) + index for index, (node_id, _, _) in enumerate(nodes)}
            self.tree += [
                (sememe, node_indices.get(parent, node_indices[node_id])) for node_id, sememe, parent in nodes
            ]
        elif text.startswith("- {"):
            self._parse_indented_tree(text)
        elif triples := _TRIPLE.findall(text):
            parents = {name.replace("_", " "): parent.replace("_", " ") for name, parent in triples}
            sememe_indices = {name: index for index, name in enumerate(dict.fromkeys([*parents.values(), *parents]))}
            self.partial_tree = [(name, sememe_indices[parents.get(name, name)]) for name in sememe_indices]

    def _parse_indented_tree(self, text: str) -> None:
        ancestors: list[tuple[int, int]] = []
        for indent, name in _INDENTED_TREE_LINE.findall(text):
            depth = len(indent.lstrip("\n"))
            ancestors = [
                (ancestor_depth, node_index) for ancestor_depth, node_index in ancestors if ancestor_depth < depth
            ]
            self.tree.append((name, ancestors[-1][1] if ancestors else len(self.tree)))
            ancestors.append((depth, len(self.tree) - 1))


class _RestrictedUnpickler(pickle.Unpickler):
    """Rejects every import. A pickle can execute code only through the globals that it imports."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it would import {module}.{name}")


def _load_restricted_pickle(name: str, data: bytes) -> object:
    try:
        return _RestrictedUnpickler(io.BytesIO(data)).load()
    except (pickle.UnpicklingError, EOFError, ValueError) as error:
        raise InvalidInputError(f"{name} is not a pickle of plain data ({error}), so it was not loaded.") from error


def _parse_text_records(text: str) -> Iterator[dict[str, str]]:
    for block in re.split(r"(?m)^NO\.=", text):
        values = dict(re.findall(r"(?m)^(W_C|W_E|DEF)=(.*)$", block))
        yield {"ch_word": values.get("W_C", ""), "en_word": values.get("W_E", ""), "Def": values.get("DEF", "")}


def _flatten_senses(records: Iterable[object]) -> Iterator[tuple[str, str]]:
    """Yield (word, definition), flattening the nested definitions of later editions. Each sememe retains its role."""
    for record in records:
        if isinstance(record, dict):
            matches = _NESTED_SEMEME.findall(str(record.get("Def", "")).partition("RMK=")[0])
            items = [(f"{role}=" if role else "") + name.replace("_", " ") for role, name in matches]
            for word in (" ".join(str(record.get(key, "")).split()) for key in ("ch_word", "en_word")):
                if word and items:
                    yield word, ",".join(items)
