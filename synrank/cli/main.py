"""The command's entry point."""

import gc
import importlib
import os
import sys

import click

import synrank

_COMMANDS = {
    "indexing": ("index",),
    "documents": ("indexes", "status", "get", "update", "delete", "export", "rebuild", "catch-up", "drop"),
    "backup": ("backup", "restore"),
    "searching": ("search", "similar", "compare", "keywords", "analyze", "rerank"),
    "offline": ("cluster", "label", "classify", "space"),
    "relevance": ("evaluate", "tune", "vocabulary", "lexicon"),
    "serving": ("demo", "serve", "proxy", "doctor"),
    "tokens": ("token",),
}
_MODULES = {command: module for module, commands in _COMMANDS.items() for command in commands}


def _refuse_repeated_options(command: click.Command, arguments: list[str], parent_values: dict[str, object]) -> None:
    """Raise UsageError if `command` or a subcommand gets a single-valued option twice. click would keep the last."""
    context = click.Context(command, resilient_parsing=True)
    values, remaining_arguments, parameters = command.make_parser(context).parse_args(list(arguments))
    for option in parameters:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag or option.count):
            value = values[option.name]
            if parameters.count(option) > 1 or parent_values.get(option.name, value) != value:
                raise click.UsageError(f"{option.opts[0]} takes one value, and was given more than once.")
    if isinstance(command, click.Group) and remaining_arguments:
        subcommand_name, *subcommand_arguments = remaining_arguments
        if subcommand := command.get_command(context, subcommand_name):
            _refuse_repeated_options(subcommand, subcommand_arguments, values)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(importlib.import_module(f"synrank.cli.{_MODULES[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _refuse_repeated_options(self, args, {})
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        from synrank.core.errors import SynrankError

        try:
            return super().invoke(ctx)
        except SynrankError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(f"{error.filename or 'The system'}: {error.strerror or error}.") from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(synrank.__version__, prog_name="synrank")
@click.option("--engine", metavar="URL", help="Elasticsearch or OpenSearch [default: SYNRANK_ENGINE, else embedded].")
def cli(engine: str | None) -> None:
    """Search by meaning, for Chinese and English. Start with 'synrank demo'."""


def main() -> None:
    if not {"space", "label", "cluster"}.intersection(sys.argv):
        # The matrices of a search are tiny, and idle BLAS threads would busy-wait on the cores that workers need.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A load allocates millions of short-lived objects and almost no reference cycles.
    gc.set_threshold(50_000, 20, 20)
    try:
        cli(prog_name="synrank")
    finally:
        gc.freeze()  # The collection at exit would take a sixth of a short command's time.
