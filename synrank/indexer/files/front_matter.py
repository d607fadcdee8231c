"""Parsing of the YAML or TOML front matter of a Markdown file."""

import re
import tomllib
from typing import Any

import msgspec
import yaml

from synrank.core.errors import InvalidInputError

_FRONT_MATTER_PATTERN = re.compile(r"(?sm)\A\s*(---|\+\+\+)[ \t]*\n(.*?)^(?:\1|\.\.\.)[ \t]*(?:\n|\Z)")
_KEY_PATTERN = re.compile(r"(?m)^[\w-]+[ \t]*[:=]")
_MAX_CHARACTERS = 100_000


class _LiteralLoader(yaml.SafeLoader):
    """Keeps as text the scalars that YAML 1.1 would alter, such as 007, 1.10, 12:30, `no` and dates."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases are not supported, since they can expand exponentially")
        return super().compose_node(parent, index)

    def construct_literal(self, node: Any) -> Any:
        try:
            value = msgspec.json.decode(node.value.lower())
        except msgspec.DecodeError:
            return node.value
        return value if isinstance(value, bool) or str(value) == node.value else node.value


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _LiteralLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _LiteralLoader.construct_literal)


def split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return (fields, body). Invalid front matter raises InvalidInputError, since it may mark the page as a draft."""
    match = _FRONT_MATTER_PATTERN.match(text)
    if not match or not _KEY_PATTERN.search(match[2]):  # Without keys, the dashes are horizontal rules.
        return {}, text
    if len(match[2]) > _MAX_CHARACTERS:
        raise InvalidInputError(f"The front matter may have at most {_MAX_CHARACTERS:,} characters.")
    try:
        fields = yaml.load(match[2], _LiteralLoader) if match[1] == "---" else tomllib.loads(match[2])
        if not isinstance(fields, dict):
            raise ValueError("expected lines of the form 'key: value'")
        return msgspec.to_builtins({str(key): value for key, value in fields.items()}), text[match.end() :]
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(f"The front matter is not valid: {' '.join(str(error).split()):.200}.") from error
