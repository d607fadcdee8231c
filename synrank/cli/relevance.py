"""Commands that evaluate and configure the ranking."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from synrank.cli.common import (
    common_options,
    create_client,
    format_table,
    json_option,
    print_result,
    print_warning,
    sanitize_text,
)

if TYPE_CHECKING:
    from synrank.client.index import Index
    from synrank.offline.relevance.evaluation import Evaluation

_EXISTING_FILE = click.Path(exists=True, dir_okay=False)
_limit_option = click.option(
    "--limit", type=click.IntRange(1), help="Use an evenly spaced sample of at most this many queries."
)
_LEXICONS = click.Choice(["hownet", "dictionary", "vectors"], case_sensitive=False)


@click.command("evaluate")
@click.argument("judgments", metavar="FOLDER")
@click.option(
    "--index", "name", metavar="NAME", help="An existing index. FOLDER may then be a CSV of query, id and grade."
)
@click.option(
    "--method",
    "-m",
    "methods",
    multiple=True,
    help="Repeat it, or separate by commas [default: auto, cd_sim, ccs, hownet].",
)
@_limit_option
@click.option("--runs", type=click.Path(file_okay=False), help="Write TREC run files into this directory.")
@common_options
def evaluate_methods(judgments: str, name: str | None, methods: Sequence[str], **options: Any) -> None:
    """Score methods on judged queries: a BEIR directory, whose corpus is indexed temporarily."""
    client = create_client()
    method_names = [method.strip() for argument in methods for method in argument.split(",")]
    method_names = method_names or ["auto", "cd_sim", "ccs", *(["hownet"] if client.lexicons.hownet else [])]
    evaluation = (
        client.index(name).evaluate(judgments, method_names, **options)
        if name
        else client.evaluate(judgments, method_names, **options)
    )
    print_result(evaluation, _format_evaluation(evaluation))


@click.command("tune")
@click.argument("name")
@click.argument("judgments", required=False)
@click.option("--judgments", "judgments_option", metavar="PATH", help="The same as the JUDGMENTS argument.")
@_limit_option
@click.option("--dry-run", is_flag=True, help="Report the gain, but keep the weights in use.")
@click.option("--reset", is_flag=True, help="Restore the default weights.")
@common_options
def tune_weights(
    name: str, judgments: str | None, judgments_option: str | None, limit: int | None, dry_run: bool, reset: bool
) -> None:
    """Fit an index's weights to JUDGMENTS: a CSV of query, id and grade, or a BEIR directory."""
    index, path = create_client().index(name), judgments or judgments_option
    if judgments and judgments_option:
        raise click.UsageError("Give either JUDGMENTS or --judgments.")
    if reset and (path or dry_run or limit):
        raise click.UsageError("--reset cannot be combined with JUDGMENTS, --limit or --dry-run.")
    if reset:
        index.reset_weights()
        print_result({"tuned": False}, [f"{name!r} uses the shipped weights."])
        return
    if not path:
        raise click.UsageError("Give JUDGMENTS: a CSV of query, document id and grade, or a BEIR directory.")
    tuning = index.tune(path, limit=limit, save=not dry_run)
    low, high = tuning.gain_interval
    if tuning.kept:
        decision = "Kept the new weights."
    elif dry_run:
        decision = "Kept the weights in use."
    else:
        decision = "Kept the weights in use. The new ones did not win."
    summary = f"nDCG@10 on {tuning.queries} queries: {tuning.before:.3f} as shipped, {tuning.after:.3f} tuned"
    summary += f" (cross-validated; gain {low:+.3f} to {high:+.3f})."
    print_result(tuning, [*format_table(["signal", "weight"], tuning.weights.items()), summary, decision])


@click.command("vocabulary")
@click.argument("name")
@click.option("--synonyms", type=_EXISTING_FILE, help="Replace the synonyms with this Solr-format file.")
@click.option("--forbidden", type=_EXISTING_FILE, help="Replace the forbidden pairs with this file of 'a, b' lines.")
@click.option("--protected", type=_EXISTING_FILE, help="Replace the protected words with this file.")
@click.option("--add", multiple=True, metavar="RULE", help="Add a synonym rule: 'a, b' or 'a => b'.")
@click.option("--forbid", multiple=True, metavar="PAIR", help="Add a pair that must never match: 'a, b'.")
@click.option("--protect", multiple=True, metavar="WORD", help="Add a word that no lexicon may replace.")
@click.option("--remove", multiple=True, metavar="LINE", help="Remove a rule, a pair or a word.")
@click.option(
    "--disable", multiple=True, type=click.Choice(["thesaurus", "hownet", "vectors"]), help="Turn a lexicon off."
)
@click.option(
    "--enable", multiple=True, type=click.Choice(["thesaurus", "hownet", "vectors"]), help="Turn it on again."
)
@click.option("--watch", is_flag=True, help="Keep running, and apply the files whenever they are saved.")
@common_options
def update_vocabulary(name: str, remove: Sequence[str], enable: Sequence[str], watch: bool, **changes: Any) -> None:
    """Show or change an index's synonyms. Running services apply a change within a second."""
    import msgspec

    index = create_client().index(name)
    files = {
        list_name: changes[list_name] for list_name in ("synonyms", "forbidden", "protected") if changes[list_name]
    }
    additions = {
        "synonyms": changes["add"],
        "forbidden": changes["forbid"],
        "protected": changes["protect"],
        "disabled": changes["disable"],
    }
    if watch and not files:
        raise click.UsageError("--watch needs --synonyms, --forbidden or --protected.")
    if files or remove or enable or any(additions.values()):
        vocabulary = index.edit_vocabulary(
            add=additions, remove=remove, enable=enable, replace=_read_lists(files), sources=files
        )
    else:
        vocabulary = index.vocabulary()
    lists = msgspec.structs.asdict(vocabulary)
    rows = [
        (list_name, line)
        for list_name, lines in lists.items()
        for line in lines
        if line.strip() and not line.startswith("#")
    ]
    summary = ", ".join(
        f"{sum(list_name == row_list_name for row_list_name, _ in rows)} {list_name}" for list_name in lists
    )
    print_result(
        vocabulary, [*(format_table(["list", "line"], rows) if rows and not files else ()), f"{name}: {summary}"]
    )
    if watch:
        _watch_files(index, files)


@click.group("lexicon")
def lexicon_commands() -> None:
    """Install, list and inspect the lexicons."""


@lexicon_commands.command("install")
@click.argument("lexicon_name", type=_LEXICONS)
@click.option("--from", "source", metavar="PATH", help="Your own files; for vectors, also a model's name on the hub.")
@click.option("--distil", is_flag=True, help="Make the vectors from a sentence transformer.")
@json_option
def add_lexicon(lexicon_name: str, source: str | None, distil: bool) -> None:
    """Install HowNet, your own five-level dictionary in place of Cilin, or word vectors."""
    from synrank.core.paths import get_home_directory
    from synrank.lexicon.installer import install_lexicon

    for warning in install_lexicon(get_home_directory(), lexicon_name, source, distil=distil):
        print_warning(warning)
    _print_lexicons()


@lexicon_commands.command("remove")
@click.argument("lexicon_name", type=_LEXICONS)
@json_option
def remove_lexicon(lexicon_name: str) -> None:
    """Remove an installed lexicon."""
    create_client().lexicons.remove_lexicon(lexicon_name)
    _print_lexicons()


@lexicon_commands.command("list")
@json_option
def list_lexicons() -> None:
    """Show what is installed."""
    _print_lexicons()


@lexicon_commands.command("lookup")
@click.argument("word")
@json_option
def look_up_word(word: str) -> None:
    """Show a word's codes, synonyms and sememes."""
    entry = create_client().look_up(word)
    lines = [sanitize_text(f"{sense.code} {' '.join(sense.words)}") for sense in entry.thesaurus]
    lines += [sanitize_text(f"HowNet {sense.definition} ({' > '.join(sense.path)})") for sense in entry.hownet]
    print_result(entry, lines or [f"No lexicon has {sanitize_text(word)}."])


def _print_lexicons() -> None:
    from synrank.lexicon.installer import describe_lexicons

    lexicons = describe_lexicons(create_client().lexicons)
    print_result(
        {"lexicons": lexicons},
        format_table(
            ["lexicon", "words", "state"], [(lexicon.name, f"{lexicon.words:,}", lexicon.state) for lexicon in lexicons]
        ),
    )


def _read_lists(files: dict[str, str]) -> dict[str, list[str]]:
    from pathlib import Path

    from synrank.core.decoding import read_text
    from synrank.lexicon.resources.synonym_map import parse_word_list

    return {
        list_name: (parse_word_list if list_name == "protected" else str.splitlines)(read_text(Path(path)))
        for list_name, path in files.items()
    }


def _watch_files(index: Index, files: dict[str, str]) -> None:
    import time

    from synrank.core.errors import SynrankError

    applied_lists, last_error = _read_lists(files), ""
    while True:
        time.sleep(0.5)
        try:
            if (lists := _read_lists(files)) != applied_lists:
                index.set_vocabulary(sources=files, **lists)
                applied_lists, last_error = lists, ""
                click.echo("Applied the change.", err=True)
        except (SynrankError, OSError) as error:
            if str(error) != last_error:
                print_warning(f"{(last_error := str(error))} The earlier rules stay in use.")


def _format_evaluation(evaluation: Evaluation) -> Iterator[str]:
    rows = [
        (
            metrics.method,
            metrics.ndcg,
            metrics.mrr,
            metrics.recall,
            f"{metrics.median_ms:.1f}",
            f"{metrics.p95_ms:.1f}",
            "{:+.3f} ({:+.3f} to {:+.3f})".format(metrics.gain, *metrics.gain_interval) if index > 0 else "",
        )
        for index, metrics in enumerate(evaluation.methods)
    ]
    yield from format_table(
        ["method", "nDCG@10", "MRR", "recall@100", "median ms", "p95 ms", "gain over BM25 (95%)"], rows
    )
    yield f"{evaluation.queries:,} queries"
    for method in evaluation.methods[1:]:
        if method.worst:
            yield f"\nWhere {method.method} lost most:"
            yield from format_table(
                ["BM25", method.method, "query"], [(loss.bm25, loss.ndcg, loss.query[:100]) for loss in method.worst]
            )
