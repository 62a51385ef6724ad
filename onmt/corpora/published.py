"""Following a recipe: getting its files, preprocessing them, and writing its sets."""

import itertools
import logging
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

from onmt.config.corpora import OutputOptions, RecipeOptions
from onmt.corpora.finding import FoundFiles, files_under
from onmt.corpora.origins import download
from onmt.corpora.preprocessing import Row, preprocess
from onmt.corpora.readers import read_side_by_side
from onmt.corpora.recipes import RECIPES, HeldOut, Part
from onmt.corpora.staging import staged
from onmt.errors import UserError

logger = logging.getLogger(__name__)

HELD_OUT_SEED = 1


def prepare_published(name: str, options: RecipeOptions, output: OutputOptions) -> None:
    recipe, folder = RECIPES[name], output.folder(name)
    languages = recipe.languages
    splits = {name: recipe.splits[name] for name in options.chosen(list(recipe.splits))}
    parts = [part for split in splits.values() for part in split.parts]
    if options.from_folder:
        files = files_under(options.from_folder)
    else:
        origins = dict.fromkeys(part.origin for part in parts)
        files = [download(origin, folder / "downloads", options.url) for origin in origins]

    with staged(folder, output.overwrite, files) as stage:
        # Everything is found first, since tokenising can take an hour.
        paths = _find(parts, languages, files, stage.scratch, options.from_folder or folder / "downloads")
        for split_name, split in splits.items():
            logger.info("Preparing %s", split_name)
            raw = (row for part in split.parts for row in read_side_by_side(paths[part], part.latin1))
            rows = preprocess(raw, languages, split.steps, options.jobs)
            stage.write(languages, _named(rows, split_name, split.held_out))
            if not stage.line_counts[f"{split_name}.{languages[0]}"]:
                sources = ", ".join(path.name for part in split.parts for path in paths[part])
                raise UserError(f"No pair for {split_name} is left from {sources}.")


def _find(
    parts: list[Part], languages: tuple[str, str], files: list[Path], scratch: Path, place: str | Path
) -> dict[Part, list[Path]]:
    sides = [(part, names) for part in parts for names in part.file_names(languages)]
    inner_archive = "{}-{}.tgz".format(*languages)  # IWSLT's editions hold one for each pair
    found = FoundFiles(files, {inner_archive, *(name for _, names in sides for name in names)}, scratch)
    paths: dict[Part, list[Path]] = {part: [] for part in parts}
    missing = []
    for part, names in sides:
        if path := found.one(names):
            paths[part].append(path)
        else:
            missing.append(" or ".join(names))
    if missing:
        raise UserError(
            f"These files are not in {place}, nor in a tar archive there: {', '.join(missing)}. "
            "Add them, or make only the other sets with -only."
        )
    return paths


def _named(rows: Iterable[Row], name: str, held_out: HeldOut | None) -> Iterator[tuple[str, Row]]:
    """Each row with the set that it goes to."""
    if held_out is None:
        yield from ((name, row) for row in rows)
        return
    generator = random.Random(HELD_OUT_SEED)
    for group in itertools.batched(rows, held_out.one_in):
        chosen = int(generator.random() * held_out.one_in) if held_out.at_random else held_out.one_in - 1
        yield from (("valid" if position == chosen else name, row) for position, row in enumerate(group))
