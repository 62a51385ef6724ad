"""Multi30k, which is published both raw and preprocessed."""

import logging
import re
from pathlib import Path

from onmt.config.corpora import OutputOptions, RecipeOptions
from onmt.corpora.finding import FoundFiles, ambiguous, files_under
from onmt.corpora.origins import Address, download
from onmt.corpora.preprocessing import preprocess
from onmt.corpora.recipes import Steps
from onmt.corpora.staging import Stage, staged
from onmt.errors import UserError
from onmt.files import read_lines, require_equal_lengths

logger = logging.getLogger(__name__)

HOME = "https://raw.githubusercontent.com/multi30k/dataset/master/data/task1"
LANGUAGES = ("fr", "en", "de")
UPSTREAM_NAMES = {"train": "train", "val": "val", "test2016": "test_2016_flickr"}

# The Moses of 2016 took these for closing quotes, even in "d’œil", and the published text shows it.
_CLOSING_QUOTE = re.compile("(?<![a-z])’|’(?![a-z])")


def prepare_multi30k(options: RecipeOptions, output: OutputOptions) -> None:
    folder = output.folder("multi30k")
    splits = options.chosen(list(UPSTREAM_NAMES))
    files = files_under(options.from_folder) if options.from_folder else []
    with staged(folder, output.overwrite, files) as stage:
        found = None
        if options.from_folder:
            names = {name for split in splits for lang in LANGUAGES for name in _file_names(split, lang)}
            found = FoundFiles(files, names, stage.scratch)
        for split in splits:
            for language in LANGUAGES:
                names_here = _file_names(split, language)
                paths = found.all(names_here) if found else _download(split, language, folder, options.url)
                if not paths:
                    raise UserError(f"{options.from_folder} has none of {', '.join(names_here)}, gzipped or not.")
                _write(stage, split, language, paths, options.jobs)
            counts = {file: count for file, count in stage.line_counts.items() if Path(file).stem == split}
            require_equal_lengths(counts, counts.values())


def _file_names(split: str, language: str) -> list[str]:
    upstream = UPSTREAM_NAMES[split]
    return [f"{stem}.{language}" for stem in dict.fromkeys([split, upstream, f"{upstream}.lc.norm.tok"])]


def _download(split: str, language: str, folder: Path, mirror: str | None) -> list[Path]:
    stem = UPSTREAM_NAMES[split]
    paths = f"tok/{stem}.lc.norm.tok.{language}", f"raw/{stem}.{language}.gz"
    return [download(Address(f"{HOME}/{path}"), folder / "downloads", mirror) for path in paths]


def _write(stage: Stage, split: str, language: str, paths: list[Path], jobs: int | None) -> None:
    # Copies of the two forms often have the same name, but only the raw text has capitals.
    forms: dict[str, tuple[Path, list[str]]] = {}
    for path in paths:
        lines = list(read_lines(path))
        if not lines:
            raise UserError(f"{path} is empty.")
        form = "tokenized" if all(line == line.lower() for line in lines) else "raw"
        earlier, earlier_lines = forms.setdefault(form, (path, lines))
        if lines != earlier_lines:
            raise ambiguous(earlier, path)

    if "raw" in forms:
        stage.write([language], ((f"raw/{split}", [line]) for line in forms["raw"][1]))
    if "tokenized" in forms:
        stage.write([language], ((split, [line]) for line in forms["tokenized"][1]))
    else:
        path, lines = forms["raw"]
        logger.info("Tokenising %s", path)
        lowered = ([_CLOSING_QUOTE.sub('"', line.lower())] for line in lines)
        rows = preprocess(lowered, [language], Steps(normalize=True), jobs)
        stage.write([language], ((split, row) for row in rows))
