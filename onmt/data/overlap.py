"""Held-out sentences that training sees."""

import functools
import json
import logging
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from onmt.data.cache import cached
from onmt.data.corpus import Corpus, name_lines
from onmt.files import file_digest, fingerprint, read_lines

logger = logging.getLogger(__name__)

_HARMLESS_SHARE = 0.01


def source_key(line: str) -> str:
    """Equal for lines that differ only in case, spaces or Unicode's form."""
    return "".join(unicodedata.normalize("NFC", line).casefold().split())


def seen_in_training(held_out: Iterable[str], training: Iterable[str], cache_dir: Path) -> dict[str, list[int]]:
    """For each held-out file, the numbers of its lines that a training file has too."""
    keys_by_file = {path: list(map(source_key, read_lines(path))) for path in held_out}
    wanted = set().union(*keys_by_file.values()) - {""}

    def search(path: str, folder: Path) -> None:
        (folder / "found.json").write_text(json.dumps(sorted(wanted.intersection(map(source_key, read_lines(path))))))

    seen: set[str] = set()
    for path in set(training) if wanted else ():
        name = f"overlap-{fingerprint(file_digest(path), sorted(wanted))}"
        seen.update(json.loads((cached(cache_dir, name, functools.partial(search, path)) / "found.json").read_text()))
    return {path: [n for n, key in enumerate(keys, start=1) if key in seen] for path, keys in keys_by_file.items()}


def report_overlap(validation: Sequence[Corpus], training: Sequence[Corpus], cache_dir: Path) -> None:
    seen = seen_in_training([each.paths[0] for each in validation], [each.paths[0] for each in training], cache_dir)
    for corpus in validation:
        if lines := seen[corpus.paths[0]]:
            total = sum(1 for _ in corpus.pairs())
            found = f"training has {len(lines):,} of its {total:,} sources too ({name_lines(lines, len(lines))})"
            if len(lines) > _HARMLESS_SHARE * total:
                logger.warning("Corpus %s: %s, so its scores are optimistic.", corpus.describe(), found)
            else:
                logger.info("Corpus %s: %s.", corpus.describe(), found)
