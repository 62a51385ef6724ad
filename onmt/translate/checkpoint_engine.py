"""From checkpoints to an engine that runs them."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from onmt.checkpoint.checkpoint import Checkpoint
from onmt.checkpoint.ctranslate2_folder import write_folder
from onmt.config.translation import EngineOptions
from onmt.data.shortlist import SHORTLIST_ASSET, Shortlist
from onmt.errors import UserError
from onmt.runtime import choose_device, compute_dtype
from onmt.translate.ctranslate2_engine import CTranslate2Engine
from onmt.translate.engine import Engine
from onmt.translate.torch_engine import TorchEngine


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
    shortlists = [each.assets.get(SHORTLIST_ASSET, b"") for each in checkpoints]
    shortlist = Shortlist(shortlists, first.vocabs) if all(shortlists) else None
    return TorchEngine(models, dtype, options.avg_raw_probs, None if others else record, shortlist)
