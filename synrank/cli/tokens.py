"""The command that signs tenant tokens."""

import re
from collections.abc import Sequence
from typing import Any

import click

from synrank.cli import common

_DURATION = re.compile(r"([1-9][0-9]{0,8})([smhd])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def _parse_duration(context: click.Context, option: click.Parameter, duration: str) -> int:
    if not (match := _DURATION.fullmatch(duration)):
        raise click.BadParameter(f"{duration!r} is not a duration such as 30s, 15m, 1h or 7d.")
    return int(match[1]) * _UNIT_SECONDS[match[2]]


@click.command("token")
@click.option("--index", "indexes", multiple=True, required=True, metavar="NAME", help="An index that it can read.")
@common.filter_option
@click.option("--field", "fields", multiple=True, metavar="FIELD", help="A visible field [default: every field].")
@click.option(
    "--expires", "lifetime_seconds", default="1h", show_default=True, metavar="DURATION", callback=_parse_duration,
    help="The lifetime, such as 30s, 15m, 1h or 7d.",
)  # fmt: skip
@common.json_option
def print_token(indexes: Sequence[str], filters: dict[str, Any], fields: Sequence[str], lifetime_seconds: int) -> None:
    """Print a tenant token, signed with the first key in SYNRANK_READ_KEY."""
    from synrank.api.access import read_environment_keys
    from synrank.api.tenant_tokens import MIN_SECURE_KEY_BYTES, sign_token

    if not filters:
        raise click.UsageError("A token needs at least one --filter, such as --filter tenant=acme.")
    if not (read_keys := read_environment_keys("SYNRANK_READ_KEY")):
        raise click.ClickException("A token is signed with the service's read key. Set SYNRANK_READ_KEY.")
    if len(read_keys[0].encode()) < MIN_SECURE_KEY_BYTES:
        common.print_warning(
            f"The read key has fewer than {MIN_SECURE_KEY_BYTES} bytes, so the token's holder could guess it offline. "
            "Generate one with 'openssl rand -hex 32'."
        )
    token = sign_token(
        common.drop_unset(indexes=indexes, filters=filters, fields=fields), read_keys[0], lifetime_seconds
    )
    common.print_result({"token": token}, [token])
