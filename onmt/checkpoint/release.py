"""A checkpoint as it is shipped: for PyTorch, or as a folder for CTranslate2 or transformers."""

import dataclasses
import logging
from pathlib import Path

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.ctranslate2_folder import subword_assets, write_folder
from onmt.checkpoint.folding import fold_projections
from onmt.checkpoint.opening import open_model
from onmt.checkpoint.pretrained.checkpoint import PretrainedCheckpoint
from onmt.checkpoint.pretrained.release import write_huggingface
from onmt.checkpoint.shrinking import with_decoder_layers
from onmt.checkpoint.storage import save_checkpoint
from onmt.config.data import SIDES
from onmt.config.export import ReleaseOptions
from onmt.data.lexicon import shortlist_from_files
from onmt.data.subwords import subword_kind
from onmt.errors import ConfigError
from onmt.files import atomic_write
from onmt.model_builder import TABLE_NAMES
from onmt.outputs import Kind, Output, check_outputs, kind_of_bytes, new_folder

logger = logging.getLogger(__name__)


def release_model(options: ReleaseOptions) -> None:
    if options.format == "pytorch":
        check_outputs([Output("output", options.output, Kind.MODEL)], [options.model, *options.shortlist])
    checkpoint = open_model(options.model)
    checkpoint = dataclasses.replace(checkpoint, assets=checkpoint.all_assets())
    for side in SIDES:
        key = f"{side}_subword_model"
        if subword_kind(checkpoint.transforms, side) and key not in checkpoint.assets:
            named = checkpoint.transforms.of(side, "subword_model")
            logger.warning("%s: %s is left out. Put it beside %s to include it.", key, named, options.model)
    if options.shortlist and isinstance(checkpoint, PretrainedCheckpoint):
        raise ConfigError(
            "shortlist: a Hugging Face model knows far more words than your files show, so it takes none."
        )
    if options.dec_layers:
        checkpoint = with_decoder_layers(checkpoint, options.dec_layers)
    if options.shortlist:
        learnt = shortlist_from_files(options.shortlist, checkpoint.transforms, checkpoint.assets, checkpoint.vocabs)
        checkpoint = dataclasses.replace(checkpoint, assets={**checkpoint.assets, **learnt})
    if options.format == "ctranslate2":
        with new_folder(options.output) as folder:
            write_folder(checkpoint, folder, options.quantization)
    elif options.format == "huggingface":
        if not isinstance(checkpoint, PretrainedCheckpoint):
            raise ConfigError(f"format: huggingface is for a model that came from there, and {options.model} did not.")
        with new_folder(options.output) as folder:
            write_huggingface(checkpoint, folder)
    elif isinstance(checkpoint, PretrainedCheckpoint):
        save_checkpoint(_whole(checkpoint), options.output)
    else:
        _write_pytorch(checkpoint, Path(options.output))
    logger.info("Wrote %s.", options.output)


def _whole(checkpoint: PretrainedCheckpoint) -> Checkpoint:
    """With its adapters merged, so that it needs no base model."""
    weights, heads = dict(checkpoint.merged_network().state_dict()), checkpoint.head("sentence_matching")
    options = checkpoint.options | {"lora_rank": 0, "lora_alpha": None}
    return dataclasses.replace(checkpoint, weights=weights, options=options, optim=None, heads=heads, resume={})


def _write_pytorch(checkpoint: Checkpoint, output: Path) -> None:
    heads = checkpoint.head("sentence_matching")  # it embeds sentences and scores pairs; the others only train
    folded, table = fold_projections(checkpoint), TABLE_NAMES["tgt"]
    matching = (checkpoint.options.get("losses") or {}).get("sentence_matching", {"target": "none"}) or {}
    reads_table = matching.get("target") in (None, "word_vectors")
    if reads_table and folded.weights.get(table) is not checkpoint.weights.get(table):
        heads["sentence_matching.target_table"] = checkpoint.weights[table]  # the head was trained on it, unprojected
    released = dataclasses.replace(folded, optim=None, heads=heads, resume={})
    released.build_model()  # refuses weights that do not fit the options
    beside = {output.with_name(f"{output.stem}.{name}"): each for name, each in subword_assets(released.assets).items()}
    check_outputs(Output("output", path, kind_of_bytes(content)) for path, content in beside.items())
    for path, content in beside.items():
        with atomic_write(path) as stream:
            stream.write(content)
    save_checkpoint(released, output)
    if features := released.beyond_opennmt():
        logger.warning("OpenNMT-py cannot load this model, since it has: %s.", ", ".join(features))
