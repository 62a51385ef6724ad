"""Subword files that a checkpoint names but does not hold, as OpenNMT-py's do.

Anyone can make a checkpoint, and what it names ends up in releases. So a name reaches only a file that lies beside
the checkpoint or under the working directory, and that is what the name says.
"""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

import sentencepiece

from onmt.config.data import Side
from onmt.config.transforms import TransformOptions
from onmt.data.assets import read_allowed_pieces, read_subword_model
from onmt.data.onmttok import FILE_ARGUMENTS
from onmt.data.subwords import subword_kind
from onmt.data.transform import Assets, split_tokens
from onmt.data.vocab import Vocab, read_counts
from onmt.errors import UserError
from onmt.files import read_lines
from onmt.paths import is_file

logger = logging.getLogger(__name__)

_MOST_BYTES = 2**27


def named_assets(checkpoint: Path, options: TransformOptions, side: Side, vocab: Vocab, held: Assets) -> Assets:
    """What `held` lacks. A model is left out if the list that restricts it is, since it would split words otherwise."""

    def lists_pieces(path: Path) -> bool:
        listed = read_counts(path)
        return 2 * sum(piece in vocab.ids for piece in listed) > min(len(listed), len(vocab))

    checks = {"bpe": _holds_merges, "sp": _is_sentencepiece, "sentencepiece": _is_sentencepiece}
    found: dict[str, bytes] = {}
    if (kind := subword_kind(options, side)) and f"{side}_subword_model" not in held:
        wanted = {f"{side}_subword_model": checks[kind]}
        if options.of(side, "vocab_threshold"):
            wanted[f"{side}_subword_vocab"] = lists_pieces
        paths = {key: _find(checkpoint, key, name, wanted[key]) for key in wanted if (name := getattr(options, key))}
        if all(paths.values()):
            located = options.model_copy(update={key: str(path) for key, path in paths.items()})
            found = read_subword_model(located, side) | read_allowed_pieces(located, side)
    arguments = options.of(side, "onmttok_kwargs") if "onmt_tokenize" in options.transforms else {}
    for argument in FILE_ARGUMENTS:
        if (name := arguments.get(argument)) and (key := f"{side}_onmttok_{argument}") not in held:
            is_valid = lists_pieces if "vocab" in argument else checks[argument.removesuffix("_model_path")]
            if not (path := _find(checkpoint, argument, str(name), is_valid)):
                raise UserError(f"{checkpoint} needs {name}, its {side} {argument}. Put that file beside it.")
            found[key] = path.read_bytes()
    return found


def _find(checkpoint: Path, option: str, name: str, is_valid: Callable[[Path], bool]) -> Path | None:
    # A relative name may mean another model's file in today's working directory.
    places = [checkpoint.parent / Path(name).name, Path(name)]
    beside = {checkpoint.parent.resolve(), checkpoint.resolve().parent}
    for path in filter(is_file, dict.fromkeys(places[::-1] if Path(name).is_absolute() else places)):
        if path.resolve().parent not in beside and not path.resolve().is_relative_to(Path.cwd()):
            problem: str | None = "It is neither beside the checkpoint nor under the working directory."
        else:
            problem = _problem(is_valid, path)
        if not problem:
            logger.info("%s names its %s, which is read from %s.", checkpoint, option, path)
            return path
        logger.warning("%s names %s as its %s, which is not used. %s", checkpoint, path, option, problem)
    return None


def _problem(is_valid: Callable[[Path], bool], path: Path) -> str | None:
    try:
        with contextlib.suppress(RuntimeError, ValueError):  # SentencePiece's
            if 0 < path.stat().st_size <= _MOST_BYTES and is_valid(path):
                return None
    except (UserError, OSError) as error:
        return str(error)
    return "It holds something else."


def _is_sentencepiece(path: Path) -> bool:
    return len(sentencepiece.SentencePieceProcessor(model_proto=path.read_bytes())) > 0


def _holds_merges(path: Path) -> bool:
    """Two words on each line are not enough: a merge joins single characters, or what earlier merges have made."""
    lines = (split_tokens(line.replace("</w>", "")) for line in read_lines(path))
    merges = [line for line in lines if line and not line[0].startswith(("#version", "v3;"))]
    made = {"".join(merge) for merge in merges}
    sound = sum(len(merge) <= 2 and all(len(part) == 1 or part in made for part in merge) for merge in merges)
    return sound > 0.9 * len(merges)  # people prune and join such files
