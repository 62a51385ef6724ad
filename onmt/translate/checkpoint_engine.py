"""From checkpoints to an engine that runs them."""

import importlib.util
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.ctranslate2_folder import write_folder
from onmt.config.export import ctranslate2_obstacles
from onmt.config.translation import EngineOptions, SearchOptions
from onmt.data.shortlist import SHORTLIST_ASSET, Shortlist, joined_shortlists
from onmt.errors import UserError
from onmt.runtime import choose_device, compute_dtype
from onmt.translate.ctranslate2_engine import CTranslate2Engine, unsupported_search
from onmt.translate.engine import Engine
from onmt.translate.torch_engine import TorchEngine

logger = logging.getLogger(__name__)


def fastest_engine(checkpoints: Sequence[Checkpoint], options: EngineOptions, search: SearchOptions) -> str:
    """CTranslate2, if it can do what is asked, on a CPU."""
    first, *others = checkpoints
    needs_pytorch = others or "precision" in options.model_fields_set or unsupported_search(search)
    if needs_pytorch or ctranslate2_obstacles(first.model_options):
        return "pytorch"
    if options.device != "cpu" and choose_device(options.device, options.gpu_index).type != "cpu":
        return "pytorch"
    if not importlib.util.find_spec("ctranslate2"):
        logger.warning("`fast` is several times faster with CTranslate2: pip install 'onmt-semantic[ctranslate2]'.")
        return "pytorch"
    return "ctranslate2"


def engine_for(
    checkpoints: Sequence[Checkpoint], options: EngineOptions, ctranslate2_arguments: Mapping[str, Any] | None = None
) -> Engine:
    first, *others = checkpoints
    if options.engine == "ctranslate2":
        with tempfile.TemporaryDirectory(prefix="onmt-ctranslate2-") as folder:
            write_folder(first, Path(folder), options.quantization)
            return CTranslate2Engine(Path(folder), first.vocabs, options, ctranslate2_arguments or {})
    for other in others:
        if not first.vocabs.has_tokens_of(other.vocabs):
            raise UserError(f"{first.path} and {other.path} have different vocabularies, so they make no ensemble.")
    device = choose_device(options.device, options.gpu_index)
    dtype = compute_dtype(options.precision, device)
    models = [checkpoint.build_model().to(device) for checkpoint in checkpoints]
    for model in models:
        model.prepack_weights(dtype)
    # Copies, or they would keep the whole file mapped.
    heads = {name: tensor.clone() for name, tensor in first.head("sentence_matching").items()}
    record = Checkpoint({}, first.vocabs, first.options, heads=heads, path=first.path)
    listed = joined_shortlists(*(each.assets for each in checkpoints)).get(SHORTLIST_ASSET)
    shortlist = Shortlist(listed, first.vocabs) if listed else None
    return TorchEngine(models, dtype, options.avg_raw_probs, None if others else record, shortlist)
