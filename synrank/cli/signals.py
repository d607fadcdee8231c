"""Signal handling for commands that must clean up when they are stopped."""

import signal
import sys

import click


def exit_on_sigterm() -> None:
    """Raise SystemExit on SIGTERM until the command ends, which lifts a write block and deletes temporary data."""
    previous_handler = signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, previous_handler))
