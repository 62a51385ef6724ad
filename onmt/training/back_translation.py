"""`back_translate`: a reverse model writes sources for text in the target language (Sennrich et al. 2016)."""

import functools
import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from onmt.checkpoint.storage import load_checkpoint
from onmt.config.data import SIDES, DataOptions
from onmt.config.run import RunOptions
from onmt.config.train_config import TrainConfig
from onmt.config.training import DeviceOptions
from onmt.data.cache import cached
from onmt.data.overlap import source_key
from onmt.errors import ConfigError, UserError
from onmt.files import file_digest, fingerprint, read_lines, write_lines
from onmt.progress import progress_bar
from onmt.training.distributed import Ranks
from onmt.training.recipe.choose import with_corpora
from onmt.translate.translator import Translator

logger = logging.getLogger(__name__)

# Shares of `train_minutes`.
_REVERSE_SHARE, _TRANSLATING_SHARE, _FORWARD_SHARE = 0.35, 0.15, 0.5
_FIRST_BLOCK_LINES, _BLOCK_LINES = 50, 5000


def with_back_translations(given: Mapping[str, Any], train: Callable[[dict[str, Any]], Path]) -> dict[str, Any]:
    """The options of the run that learns from the new pairs too. Stages that are done are not repeated."""
    run = RunOptions.pick(given)
    text = str(run.back_translate)
    _check(given, text)
    given = {key: value for key, value in with_corpora(given)[0].items() if key != "back_translate"}
    data, minutes = DataOptions.pick(given), run.train_minutes

    logger.info("Back-translation, 1 of 3: the reverse model.")
    own = {"save_model": f"{run.save_model}_reverse"} | _share(minutes, _REVERSE_SHARE)
    model = train(_reversed(given) | {"data": {name: _reversed(each) for name, each in given["data"].items()}} | own)

    logger.info("Back-translation, 2 of 3: translating %s.", text)
    held_out = {source_key(line) for each in data.validation_corpora.values() for line in read_lines(each.path_tgt)}
    ends = time.monotonic() + (60 * _TRANSLATING_SHARE * minutes if minutes else math.inf)
    folder, name = Path(f"{run.save_model}_back_translations"), fingerprint(_identity(model), file_digest(text))
    devices = DeviceOptions.pick(given)

    def write(into: Path) -> None:
        translator = Translator.load(model, run.plugins, device=devices.device or "auto", beam_size=1)
        lines = (line for line in read_lines(text) if line.strip() and source_key(line) not in held_out)
        blocks = list(_translated_blocks(translator, lines, folder / f"blocks-{name}", ends))
        if not blocks:
            raise UserError(f"back_translate: every line of {text} is in the validation set.")
        for side in SIDES:
            write_lines(into / side, itertools.chain.from_iterable(read_lines(block / side) for block in blocks))

    paths = {f"path_{side}": str(cached(folder, name, write) / side) for side in SIDES}
    count = sum(1 for _ in read_lines(paths["path_tgt"]))
    logger.info("Back-translation, 3 of 3: the model, with %s new pairs.", f"{count:,}")
    # The new pairs get their share by size, but never more than half of the examples.
    real = data.training_corpora
    real_pairs = sum(1 for each in real.values() for _ in read_lines(each.path_tgt))
    weight = sum(each.weight or 1 for each in real.values()) * min(count / real_pairs, 1)
    corpora = given["data"] | {"back_translated": given["data"][next(iter(real))] | paths | {"weight": weight}}
    return given | {"data": corpora} | _share(minutes, _FORWARD_SHARE)


def _share(minutes: float | None, share: float) -> dict[str, float]:
    return {"train_minutes": share * minutes} if minutes else {}


def _identity(model: Path) -> tuple[str, int]:
    """Unlike its file's digest, this outlasts the tuning of its search."""
    checkpoint = load_checkpoint(model)
    return checkpoint.resume["files"]["run_id"], checkpoint.step


def _check(given: Mapping[str, Any], text: str) -> None:
    run = RunOptions.pick(given)
    if run.recipe != "auto" or run.train_from not in (None, "latest"):
        raise ConfigError("back_translate needs `recipe: auto`, and no other train_from than `latest`.")
    if Ranks.from_torchrun() or TrainConfig.parse(given).transforms.src_tags:
        raise ConfigError("back_translate works for one direction without tags, and not under torchrun.")
    if not sum(bool(line.strip()) for line in read_lines(text)):  # to the end, where a bad byte may be
        raise UserError(f"back_translate: {text} has no text.")


def _reversed(options: Mapping[str, Any]) -> dict[str, Any]:
    other = {"src": "tgt", "tgt": "src"}
    return {"_".join(other.get(word, word) for word in key.split("_")): value for key, value in options.items()}


def _translated_blocks(translator: Translator, lines: Iterator[str], folder: Path, ends: float) -> Iterator[Path]:
    """Each is kept once it is whole. They start small, so that the last can end in time."""

    def write(targets: Sequence[str], into: Path) -> None:
        found = translator.search(translator.read_all(targets), translator.options)
        pairs = [(each[0].text, target) for each, target in zip(found, targets, strict=True) if each[0].text.strip()]
        for column, side in enumerate(SIDES):
            write_lines(into / side, (pair[column] for pair in pairs))

    done, seconds_per_line = 0, 0.0
    with progress_bar() as progress:
        task = progress.add_task("Translating", total=None)
        while block := list(itertools.islice(lines, min(max(done // 4, _FIRST_BLOCK_LINES), _BLOCK_LINES))):
            since = time.monotonic()
            if done and since + seconds_per_line * len(block) > ends:
                logger.warning("The minutes allow only the first %s lines to be translated.", f"{done:,}")
                return
            yield cached(folder, fingerprint(block), functools.partial(write, block))
            done, seconds_per_line = done + len(block), (time.monotonic() - since) / len(block)
            progress.update(task, completed=done)
