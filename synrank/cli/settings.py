"""The options for index settings, which `index` and `rebuild` share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from synrank.cli.common import (
    combine_options,
    drop_unset,
    parse_weighted,
)

_EXISTING_FILE = click.Path(exists=True, dir_okay=False)
settings_options = combine_options(
    click.option("--id-field", help="[default: _id or id; '' makes ids from the content]"),
    click.option("--title-field", help="[default: title]"),
    click.option("--text-field", help="[default: text]"),
    click.option("--label-field", help="[default: label]"),
    click.option(
        "--field", "fields", multiple=True, metavar="F[^W]", help="Also search this field, or weigh it: brand^3."
    ),
    click.option(
        "--keywords", type=click.Choice(["tfidf", "small_world"]), help="How to choose keywords [default: tfidf]."
    ),
    click.option("--dictionary", type=_EXISTING_FILE, multiple=True, help="A jieba or IK file of words to keep whole."),
    click.option("--stop-words", type=_EXISTING_FILE, multiple=True, help="A file of more stop words."),
    click.option(
        "--timezone", metavar="ZONE", help="For dates without an offset: Asia/Shanghai [default: this machine's]."
    ),
    click.option("--shards", type=int, help="On a cluster."),
    click.option("--replicas", type=int, help="On a cluster."),
)


def build_settings(
    fields: Sequence[str], dictionary: Sequence[str], stop_words: Sequence[str], **options: Any
) -> dict[str, Any]:
    from pathlib import Path

    from synrank.core.decoding import read_text
    from synrank.lexicon.resources.synonym_map import parse_word_list

    files = drop_unset(dictionary=dictionary, stop_words=stop_words)
    word_lists = {
        name: [word for path in paths for word in parse_word_list(read_text(Path(path)))]
        for name, paths in files.items()
    }
    return drop_unset(fields=dict(parse_weighted(field, "^", 1) for field in fields), **options) | word_lists
