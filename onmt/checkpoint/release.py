"""A checkpoint as it is shipped: for PyTorch, or as a CTranslate2 folder."""

import dataclasses
import logging
from pathlib import Path

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.ctranslate2_folder import subword_assets, write_folder
from onmt.checkpoint.folding import fold_projections
from onmt.checkpoint.storage import load_checkpoint, save_checkpoint
from onmt.config.data import SIDES
from onmt.config.export import ReleaseOptions
from onmt.data.subwords import subword_kind
from onmt.files import atomic_write
from onmt.outputs import Kind, Output, check_outputs, new_folder

logger = logging.getLogger(__name__)


def release_model(options: ReleaseOptions) -> None:
    checkpoint = load_checkpoint(options.model)
    checkpoint = dataclasses.replace(checkpoint, assets=checkpoint.all_assets())
    for side in SIDES:
        key = f"{side}_subword_model"
        if subword_kind(checkpoint.transforms, side) and key not in checkpoint.assets:
            named = checkpoint.transforms.of(side, "subword_model")
            logger.warning("%s: %s is left out. Put it beside %s to include it.", key, named, options.model)
    if options.format == "ctranslate2":
        with new_folder(options.output) as folder:
            write_folder(checkpoint, folder, options.quantization)
    else:
        _write_pytorch(checkpoint, Path(options.output))
    logger.info("Wrote %s.", options.output)


def _write_pytorch(checkpoint: Checkpoint, output: Path) -> None:
    check_outputs([Output("output", output, Kind.MODEL)], [checkpoint.path])
    released = dataclasses.replace(fold_projections(checkpoint), optim=None, heads={}, resume={})
    released.build_model()  # refuses weights that do not fit the options
    for name, content in subword_assets(released.assets).items():
        beside = output.with_name(f"{output.stem}.{name}")
        with atomic_write(beside) as stream:
            stream.write(content)
    save_checkpoint(released, output)
    if features := released.beyond_opennmt():
        logger.warning("OpenNMT-py cannot load this model, since it has: %s.", ", ".join(features))
