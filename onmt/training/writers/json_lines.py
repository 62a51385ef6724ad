"""The files of one JSON object a line, for scripts and for the experiments' report."""

import json
from collections.abc import Mapping

from onmt.events import Measured, Started, TableImported
from onmt.files import write_lines
from onmt.training.run_files import RunFiles, read_records
from onmt.training.writers.base import Writer


class JsonLinesWriter(Writer):
    """Writes `{save_model}_metrics.jsonl` and `{save_model}_embeddings.jsonl`."""

    def __init__(self, files: RunFiles) -> None:
        super().__init__()
        self.files, self.tables = files, list[Mapping[str, str]]()

    def table_imported(self, event: TableImported) -> None:
        self.tables.append(event.facts)  # until the start, the file may still be another run's

    def started(self, event: Started) -> None:
        standing = [record for record in read_records(self.files.metrics) if record["step"] <= event.step]
        write_lines(self.files.metrics, map(json.dumps, standing))
        if self.tables:
            write_lines(self.files.tables, (json.dumps(dict(facts)) for facts in self.tables))

    def measured(self, event: Measured, numbers: dict[str, float]) -> None:
        with open(self.files.metrics, "a", encoding="utf-8") as stream:
            print(json.dumps({"step": event.step, "kind": event.kind, "epoch": event.epochs, **numbers}), file=stream)
