"""Options and output that commands share."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from synrank.client.client import Client

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_CONDITION = re.compile(r"\s*(.+?)\s*(>=|<=|!=|=|>|<)\s*(.*)", re.DOTALL)
_OPERATORS = {">=": "gte", "<=": "lte", ">": "gt", "<": "lt", "!=": "not"}


def combine_options(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(
        lambda wrapped, decorator: decorator(wrapped), reversed(decorators), command
    )


def _store_option(context: click.Context, option: click.Parameter, value: object) -> None:
    context.meta[f"synrank.{option.name}"] = value


engine_option = click.option(
    "--engine", metavar="URL", expose_value=False, callback=_store_option,
    help="Elasticsearch or OpenSearch [default: SYNRANK_ENGINE, else embedded].",
)  # fmt: skip
json_option = click.option("--json", is_flag=True, expose_value=False, callback=_store_option, help="Print JSON.")
common_options = combine_options(engine_option, json_option)
method_option = click.option("--method", "-m", default="auto", help="auto, bm25, cd_sim, ccs, hownet and others.")
filter_option = click.option(
    "--filter", "filters", multiple=True, metavar="F=V", callback=lambda _, __, conditions: _parse_filters(conditions),
    help="Such as label=sport, 'price<100' or 'date>=now-7d'. Repeat a field for either value. "
    "A JSON object may use $or, $and and $not.",
)  # fmt: skip
boost_options = combine_options(
    click.option("--boost", multiple=True, metavar="F[^W]", help="Prefer a high number in this field."),
    click.option(
        "--recent", metavar="F[:DAYS]", help="Prefer a recent date in this field, with a half-life of 30 days."
    ),
)


def get_engine_option() -> str | None:
    context = click.get_current_context()
    return context.meta.get("synrank.engine") or context.find_root().params.get("engine")


def create_client() -> Client:
    from synrank.client.client import Client

    return Client(get_engine_option())


def drop_unset(**values: Any) -> dict[str, Any]:
    """Return `values` without the unset options, so that the Python API's defaults apply."""
    return {name: value for name, value in values.items() if value not in (None, (), {}, [])}


def parse_boosts(numeric_boosts: Sequence[str], recent: str | None) -> list[dict[str, Any]]:
    boosts = [
        {"field": field, "weight": weight}
        for field, weight in (parse_weighted(boost, "^", 1) for boost in numeric_boosts)
    ]
    if recent:
        field, days = parse_weighted(recent, ":", 30)
        boosts.append({"field": field, "half_life_days": days})
    return boosts


def parse_weighted(text: str, separator: str, default: float) -> tuple[str, float]:
    name, _, weight = text.partition(separator)
    try:
        return name, float(weight or default)
    except ValueError:
        raise click.UsageError(f"In {text!r}, a number must follow {separator}.") from None


def read_argument(text: str) -> str:
    """Return `text`, or the contents of standard input if `text` is `-`."""
    if text != "-":
        return text
    from synrank.core.decoding import decode_text

    return decode_text(sys.stdin.buffer.read(), "stdin")


def is_json_output() -> bool:
    return bool(click.get_current_context().meta.get("synrank.json"))


def print_result(result: Any, lines: Iterable[str]) -> None:
    """Print `result` as JSON with --json. Otherwise print `lines`, and the result's warnings to standard error."""
    if is_json_output():
        import msgspec

        click.echo(msgspec.json.format(msgspec.json.encode(result)))
        return
    for line in lines:
        click.echo(line)
    for warning in getattr(result, "warnings", None) or ():
        print_warning(warning)


def print_warning(message: str) -> None:
    click.echo(f"Warning: {sanitize_text(message)}", err=True)


def sanitize_text(text: object) -> str:
    """Return `text` as a single line without terminal control characters."""
    return re.sub(r"[\x00-\x20\x7f-\x9f]+", " ", str(text)).strip()


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    import unicodedata

    def get_display_width(text: str) -> int:
        return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)

    cells = [
        [f"{cell:.3f}" if isinstance(cell, float) else sanitize_text(cell) for cell in row] for row in (header, *rows)
    ]
    column_widths = [max(map(get_display_width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (column_width - get_display_width(cell))
            for cell, column_width in zip(row, column_widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def _parse_filters(conditions: Sequence[str]) -> dict[str, Any]:
    """Return the filter object in which all of `conditions` hold. Repeated `=` on one field gives alternatives."""
    inclusions: dict[str, Any] = {}
    comparisons: dict[str, Any] = {}
    conjuncts = []
    for condition in conditions:
        if condition.lstrip().startswith("{"):
            from synrank.core.parsing import parse_json

            conjuncts.append(parse_json(condition, "--filter"))
            continue
        if not (match := _CONDITION.fullmatch(condition)):
            raise click.BadParameter(
                f"{condition!r}. Write FIELD=VALUE, use !=, <, <=, > or >=, or give a JSON object."
            )
        field, operator, value = match.groups()
        if operator == "=":
            inclusions.setdefault(field, []).append(value)
        elif operator == "!=":
            comparisons.setdefault(field, {}).setdefault("not", []).append(value)
        elif _OPERATORS[operator] in comparisons.setdefault(field, {}):
            conjuncts.append({field: {_OPERATORS[operator]: value}})
        else:
            comparisons[field][_OPERATORS[operator]] = value
    conjuncts += [{field: comparisons[field]} for field in comparisons if field in inclusions]
    filters = comparisons | inclusions
    return {"$and": [*conjuncts, *([filters] if filters else [])]} if conjuncts else filters
