import logging
import time
from typing import Any

from onmt.bin.command import Arguments, command
from onmt.config.embeddings import EmbeddingOptions
from onmt.config.flags import parse_flags
from onmt.config.model import InitOptions, ModelOptions
from onmt.config.train_config import TrainConfig, given_options
from onmt.config.training import OptimizerOptions
from onmt.config.yaml_file import read_config

logger = logging.getLogger("onmt.train")  # and not this module's name, which may be `__main__`

_OF_THE_MODEL = {
    *(key for group in (ModelOptions, InitOptions, EmbeddingOptions, OptimizerOptions) for key in group.model_fields),
    *("src_vocab", "tgt_vocab"),
}


def _read_config(path: str) -> dict[str, Any]:
    return {"recipe": "none"} | read_config(path)


def _default_recipe(given: dict[str, Any]) -> str:
    """Of a command line without a config. One that was written for OpenNMT-py keeps that program's defaults."""
    if not (named := sorted(given.keys() & _OF_THE_MODEL)):
        return "auto"
    if not given.get("train_from"):
        logger.info("With -%s, the other options have OpenNMT-py's defaults. `-recipe auto` chooses them.", named[0])
    return "none"


@command
def main(argv: Arguments) -> None:
    started, groups = time.monotonic(), list(TrainConfig.groups().values())
    given = given_options(parse_flags(argv, "Train a translation model.", groups, config_reader=_read_config), {})
    if "recipe" not in given:
        given["recipe"] = _default_recipe(given)

    from onmt.training.run import train_since

    train_since(started, given)


if __name__ == "__main__":
    raise SystemExit(main())
