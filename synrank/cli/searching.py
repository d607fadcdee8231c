"""Commands that search, compare and analyse."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from synrank.cli import common
from synrank.cli.common import (
    common_options,
    create_client,
    drop_unset,
    format_table,
    print_result,
    read_argument,
    sanitize_text,
)

if TYPE_CHECKING:
    from synrank.indexer.documents.field_mapping import FieldMapping
    from synrank.reranker.results import Explanation, SearchResult

_index_option = click.option("--index", metavar="NAME", help="Use this index's statistics and dictionary.")
_algorithm_option = click.option(
    "--method", "--keywords", "keywords", type=click.Choice(["tfidf", "small_world"]), help="[default: tfidf]"
)


@click.command("search")
@click.argument("name")
@click.argument("query")
@common.method_option
@click.option("--size", "-n", type=int, help="Hits to show [default: 10].")
@click.option("--from", "from_", type=int, help="Hits to skip.")
@click.option("--window", type=int, help="Candidates to rerank [default: 100].")
@click.option("--blend", type=float, help="The first stage's share of the score, 0 to 1.")
@click.option("--all-words", is_flag=True, help="Require every word, or a synonym of it.")
@common.filter_option
@click.option("--facet", "facets", multiple=True, metavar="F", help="Count the hits by this field.")
@click.option(
    "--sort", multiple=True, metavar="F[,F]",
    callback=lambda _, __, arguments: [key for argument in arguments for key in argument.split(",") if key],
    help="Order by fields instead: price, or brand,price:desc. May be repeated.",
)  # fmt: skip
@common.boost_options
@click.option("--explain", is_flag=True, help="Show why each hit has its score.")
@common_options
def search_index(
    name: str, query: str, all_words: bool, boost: Sequence[str], recent: str | None, **options: Any
) -> None:
    """Search an index."""
    index = create_client().index(name)
    result = index.search(
        read_argument(query),
        match="all" if all_words else "any",
        **drop_unset(boost=common.parse_boosts(boost, recent), **options),
    )
    print_result(result, _format_hits(result, index.get_field_mapping(), options["from_"] or 0))


@click.command("similar")
@click.argument("name")
@click.argument("id", required=False)
@click.option("--text", help="Start from this text instead of an id; - reads standard input.")
@common.method_option
@click.option("--size", "-n", type=int, help="Hits to show [default: 10].")
@common.filter_option
@common.boost_options
@click.option("--min-score", type=float, help="Drop weaker matches.")
@common_options
def find_similar(
    name: str, id: str | None, text: str | None, boost: Sequence[str], recent: str | None, **options: Any
) -> None:
    """Find documents similar to a given one."""
    index = create_client().index(name)
    result = index.similar(
        id, **drop_unset(text=text and read_argument(text), boost=common.parse_boosts(boost, recent), **options)
    )
    print_result(result, _format_hits(result, index.get_field_mapping(), 0))


@click.command("compare")
@click.argument("a")
@click.argument("b")
@click.option("--method", "-m", default="auto", help="A method's name, or all.")
@_index_option
@common_options
def compare_texts(a: str, b: str, method: str, index: str | None) -> None:
    """Score the similarity of two texts."""
    comparison = create_client().compare(read_argument(a), read_argument(b), method, index=index)
    rows = [(name, "-" if score is None else score) for name, score in (comparison.scores or {}).items()]
    print_result(comparison, format_table(["method", "score"], rows) if rows else [f"{comparison.score:.6g}"])


@click.command("keywords")
@click.argument("text")
@_algorithm_option
@click.option("--size", "-n", type=int, help="[default: 15]")
@_index_option
@common_options
def extract_keywords(text: str, **options: Any) -> None:
    """Extract a text's keywords. TEXT may be - for standard input."""
    analysis = create_client().analyze(read_argument(text), **drop_unset(**options))
    rows = [
        (keyword.word, keyword.weight, " ".join(analysis.codes.get(keyword.word, ()))) for keyword in analysis.keywords
    ]
    keywords = [{**keyword.to_dict(), "codes": analysis.codes.get(keyword.word, [])} for keyword in analysis.keywords]
    print_result({"keywords": keywords}, format_table(["keyword", "weight", "codes"], rows))


@click.command("analyze")
@click.argument("text")
@_algorithm_option
@_index_option
@common_options
def analyze_text(text: str, **options: Any) -> None:
    """Show a text's words, with their codes and sememes."""
    analysis = create_client().analyze(read_argument(text), **drop_unset(**options))
    rows = [
        (word, " ".join(analysis.codes.get(word, ())), " ".join(analysis.sememes.get(word, ())))
        for word in dict.fromkeys(analysis.words)
    ]
    print_result(
        analysis,
        [
            *format_table(["word", "codes", "sememes"], rows),
            "",
            "keywords: " + " ".join(keyword.word for keyword in analysis.keywords),
        ],
    )


@click.command("rerank")
@click.argument("query")
@click.argument("texts", nargs=-1, required=True, metavar="TEXT...")
@common.method_option
@_index_option
@common_options
def rerank_texts(query: str, texts: Sequence[str], method: str, index: str | None) -> None:
    """Rank texts by their relevance to a query."""
    ranked = create_client().rerank(query, texts, method, index=index)
    print_result(
        {"results": ranked}, format_table(["score", "text"], [(result.score, texts[result.index]) for result in ranked])
    )


def _format_hits(result: SearchResult, field_mapping: FieldMapping, offset: int) -> Iterator[str]:
    for rank, hit in enumerate(result.hits, offset + 1):
        title_field = field_mapping.resolve_fields(hit.document).title or ""
        snippets = {field: _render_highlights(html) for field, html in hit.highlight.items()}
        headline_snippet = snippets.pop(title_field, None) or (
            None if hit.document.get(title_field) or not snippets else snippets.pop(next(iter(snippets)))
        )
        headline = headline_snippet or sanitize_text(field_mapping.get_headline(hit.document))
        yield f"{rank:>2}. {hit.score:.3f}  {click.style(sanitize_text(hit.id), dim=True)}  {headline}"
        yield from (f"    {snippet}" for snippet in snippets.values())
        if hit.shared:
            yield "    " + sanitize_text(
                f"shares: {', '.join(hit.shared)}" + (f"; copies: {', '.join(hit.copies)}" if hit.copies else "")
            )
        if hit.explanation:
            yield from _format_explanation(hit.explanation)
    for field, counts in (result.facets or {}).items():
        yield sanitize_text(f"{field}: " + ", ".join(f"{value} ({hit_count})" for value, hit_count in counts.items()))
    yield f"{result.total:,}{'' if result.total_is_exact else '+'} {'hit' if result.total == 1 else 'hits'}"


def _format_explanation(explanation: Explanation) -> Iterator[str]:
    yield f"    BM25 rank: {explanation.bm25_rank or 'not found by BM25'}"
    yield "    score: " + ", ".join(
        f"{contribution.signal} {contribution.share:.0%}" for contribution in explanation.signals
    )
    for match in explanation.matches:
        yield "    " + sanitize_text(
            f"{match.query} → {match.document} ({' '.join(filter(None, [match.via, match.through]))})"
        )


def _render_highlights(html: str) -> str:
    """Convert the `<mark>` elements in `html` to terminal colours, and unescape the text."""
    from html import unescape

    segments = re.split(r"(<mark[^>]*>)(.*?)</mark>", sanitize_text(html))
    rendered = [unescape(segments[0])]
    for tag, word, trailing_text in zip(segments[1::3], segments[2::3], segments[3::3], strict=True):
        rendered += [
            click.style(unescape(word), fg="cyan" if "synonym" in tag else "yellow", bold=True),
            unescape(trailing_text),
        ]
    return "".join(rendered)
