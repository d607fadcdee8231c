"""Progress and result reporting for a load, and output of its rejected records."""

import sys
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from synrank.cli.common import print_result, print_warning, sanitize_text
from synrank.cli.output import open_output
from synrank.core.errors import SynrankError
from synrank.indexer.files.writers import RejectedRecordWriter
from synrank.indexer.ingest.operations import Operation, Outcome

_MAX_REPORTED_ERRORS = 100


def create_progress_bar(**options: Any) -> tqdm[Any]:
    """Create a progress bar that is displayed only on a terminal."""
    tqdm.monitor_interval = 0  # The monitor thread would be running when the analysis workers fork.
    return tqdm(disable=None, leave=False, **options)


class LoadReport:
    """Collects the outcomes and warnings of a load into index `name`, and writes its rejected records."""

    def __init__(self, name: str, engine_description: str, rejected_path: str | None) -> None:
        self._name, self._engine_description, self._rejected_path = name, engine_description, rejected_path
        self._start_time, self._counts = time.monotonic(), Counter[str]()
        self._errors, self._warnings = list[Outcome](), list[str]()
        self._rejected_writer: RejectedRecordWriter | None = None
        self._fatal_error: SynrankError | None = None

    def add_warning(self, message: str) -> None:
        self._warnings.append(message.encode("utf-8", "backslashreplace").decode())
        with tqdm.external_write_mode(sys.stderr):
            print_warning(self._warnings[-1])

    def consume_results(self, results: Iterable[tuple[Operation, Outcome]], progress_bar: tqdm[Any]) -> None:
        """Count `results`. An error after the first write is deferred, so that what was written is still reported."""
        with ExitStack() as stack:
            try:
                for operation, outcome in results:
                    self._counts[outcome.result if outcome.ok else "rejected"] += 1
                    if not progress_bar.disable and progress_bar.unit != "B":  # FileReader updates a bar of bytes.
                        progress_bar.update()
                    if not outcome.ok:
                        self._record_rejection(operation, outcome, stack)
            except SynrankError as error:
                if not self._counts:
                    raise
                self._fatal_error = error

    def print_summary(self, repeat_count: int = 0) -> None:
        """Print the summary, then raise the load's error, or exit with 1 if any record was rejected."""
        counts, seconds = self._counts, round(time.monotonic() - self._start_time, 2)
        indexed_count = max(
            counts["created"], counts["created"] + counts["updated"] + counts["unchanged"] - repeat_count
        )
        details = ", ".join(f"{total:,} {result.replace('_', ' ')}" for result, total in counts.items())
        documents = f"{indexed_count:,} {'document' if indexed_count == 1 else 'documents'}"
        lines = [
            f"Indexed {documents} into {self._name!r} in {self._engine_description} "
            f"({details or 'nothing to do'}; {seconds} s)."
        ]
        rejected_path = self._rejected_path if self._rejected_writer else None
        if rejected_path:
            lines.append(f"The rejected records are in {rejected_path}. Fix them and load that file.")
        if self._fatal_error:
            for line in lines:
                tqdm.write(line, sys.stderr)
            raise self._fatal_error
        summary = {
            "index": self._name,
            "engine": self._engine_description,
            "indexed": indexed_count,
            "rejected": 0,
            **counts,
            "seconds": seconds,
            "errors": self._errors,
            "warnings": self._warnings,
            "rejected_file": rejected_path,
        }
        print_result(summary, lines)
        if self._errors:
            sys.exit(1)

    def _record_rejection(self, operation: Operation, outcome: Outcome, stack: ExitStack) -> None:
        if len(self._errors) < _MAX_REPORTED_ERRORS:
            self._errors.append(outcome)
            tqdm.write(sanitize_text(f"{outcome.where}: {outcome.error}"), sys.stderr)
        if self._counts["rejected"] == 1:
            self._rejected_path = self._rejected_path or _find_unused_filename(self._name)
            try:
                self._rejected_writer = RejectedRecordWriter(stack.enter_context(open_output(self._rejected_path)))
            except OSError as error:  # Not fatal: the load continues.
                tqdm.write(
                    f"Cannot write {self._rejected_path}: {error.strerror}. Name another file with --rejected.",
                    sys.stderr,
                )
        if self._rejected_writer:
            self._rejected_writer.write_operation(operation)


def _find_unused_filename(index_name: str) -> str:
    names = (f"{index_name}.rejected{f'-{suffix}' if suffix > 1 else ''}.jsonl" for suffix in count(1))
    return next(name for name in names if not Path(name).exists())
