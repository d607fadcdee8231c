"""User-defined synonym rules. They apply at query time, so an edit requires no reindexing."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from synrank.core.errors import InvalidInputError
from synrank.core.ordinal_map import OrdinalMap
from synrank.lexicon.analysis.analyzer import Analyzer, normalize_term
from synrank.lexicon.analysis.token_batch import hash_terms

_COMMA = re.compile(r"(?<!\\)[,，、]")
_ARROW = re.compile(r"(?<!\\)(?:=>|＝＞)")
_JIEBA_ENTRY = re.compile(r"(.+?)(?:\s+[0-9]+(?:\s+[a-z]+)?|(?<![\x00-\x7f])\s+[a-z]{1,4})?")
_MAX_RULE_TERMS = 1_000


class Vocabulary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    synonyms: Annotated[list[str], Meta(description="Solr-format rules, such as 'a, b' or 'a => b'.")] = []
    forbidden: Annotated[list[str], Meta(description="Groups such as 'a, b' that never match each other.")] = []
    protected: Annotated[list[str], Meta(description="Words, such as brands, that no lexicon may replace.")] = []
    disabled: Annotated[
        list[Literal["thesaurus", "hownet", "vectors"]], Meta(description="Lexicons that search ignores.")
    ] = []

    def edit_lines(self, additions: Vocabulary, removals: Collection[str], enabled: Collection[str]) -> Vocabulary:
        """Return a copy without `removals`, which must exist, and with `additions`. `enabled` leave `disabled`."""
        lists = msgspec.structs.asdict(self)
        if missing_lines := set(removals).difference(*lists.values()):
            raise InvalidInputError(f"There is no line {min(missing_lines)!r} to remove.", "remove")
        lists["disabled"] = [lexicon for lexicon in self.disabled if lexicon not in enabled]
        for list_name, lines in lists.items():
            remaining_lines = [line for line in lines if line not in removals]
            new_lines = [line for line in dict.fromkeys(getattr(additions, list_name)) if line not in remaining_lines]
            lists[list_name] = remaining_lines + new_lines
        return Vocabulary(**lists)


@dataclass(frozen=True)
class Replacement:
    """The tokens (`words`) that `rule` allows as a substitute for a span of query tokens."""

    words: tuple[str, ...]
    rule: str


class SynonymMap:
    """A validated `Vocabulary`, compiled for lookups."""

    def __init__(self, vocabulary: Vocabulary, analyzer: Analyzer, sources: Mapping[str, str] | None = None) -> None:
        source_names = {"forbidden": "forbidden", "synonyms": "synonyms", **(sources or {})}
        self.disabled = frozenset(vocabulary.disabled)
        self.protected = frozenset(filter(None, map(normalize_term, vocabulary.protected)))
        self.protected_hashes = OrdinalMap.from_keys(hash_terms(self.protected))
        self.forbidden: dict[str, set[str]] = defaultdict(set)
        for _, group, _ in _parse_rules(vocabulary.forbidden, source_names["forbidden"], analyzer):
            for term in group:
                self.forbidden["".join(term)].update("".join(other) for other in group if other != term)
        # Keyed by the concatenated tokens, because Chinese may be segmented differently in a rule and in a query.
        self._replacements: dict[str, list[list[Replacement]]] = defaultdict(list)
        for rule, input_terms, output_terms in _parse_rules(vocabulary.synonyms, source_names["synonyms"], analyzer):
            replacements = [Replacement(words, rule) for words in output_terms]
            for term in input_terms:
                self._replacements["".join(term)].append(replacements)
        self._max_key_length = max(map(len, self._replacements), default=0)

    def find_replacements(self, tokens: list[str]) -> Iterator[tuple[range, Replacement]]:
        """Yield (span, replacement) for each span of `tokens` that a rule matches and each of its replacements."""
        if not self._max_key_length:
            return
        for start in range(len(tokens)):
            key = ""
            for end in range(start + 1, len(tokens) + 1):
                key += tokens[end - 1]
                if len(key) > self._max_key_length:
                    break
                for replacement in (candidate for group in self._replacements.get(key, ()) for candidate in group):
                    replacement_key = "".join(replacement.words)
                    if replacement_key != key and replacement_key not in self.forbidden.get(key, ()):
                        yield range(start, end), replacement

    def allows_expansion(self, term: str, expansion: str) -> bool:
        """Return whether a lexicon may expand `term` to `expansion`."""
        return (
            term not in self.protected
            and expansion not in self.protected
            and expansion not in self.forbidden.get(term, ())
        )


def parse_word_list(text: str) -> list[str]:
    """Return the words of a jieba dictionary (word, frequency, part of speech), an IK dictionary or a plain list."""
    entries = (_JIEBA_ENTRY.fullmatch(line.strip()) for line in text.splitlines() if not line.startswith("#"))
    return [entry[1] for entry in entries if entry]


_Terms = list[tuple[str, ...]]


def _parse_rules(lines: list[str], source: str, analyzer: Analyzer) -> Iterator[tuple[str, _Terms, _Terms]]:
    """Yield (rule, input terms, output terms) for each Solr-format rule. `source` names `lines` in errors."""
    for line_number, line in enumerate(lines, 1):
        rule = line.strip()
        if not rule.strip(",，") or rule.startswith("#"):
            continue
        sides = [
            [tokens for term in _COMMA.split(side) if (tokens := tuple(analyzer.tokenize_text(term)))]
            for side in _ARROW.split(rule)
        ]
        if len(sides) > 2 or not all(sides) or not 2 <= sum(map(len, sides)) <= _MAX_RULE_TERMS:
            raise InvalidInputError(
                f"{source}:{line_number}: {rule[:80]!r} is not a rule. "
                f"Write 'a, b' (up to {_MAX_RULE_TERMS} terms, separated by commas) or 'a => b'.",
                source,
            )
        yield rule, sides[0], sides[-1]
