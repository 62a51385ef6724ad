"""A pretrained sentence encoder's vectors, as targets that never change."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from onmt.evaluation.neural import sentence_encoder

_MOST_REMEMBERED = 250_000  # texts. A small corpus comes round again, and the encoder costs more than its model


class SentenceEncoder:
    """No `nn.Module`, so that nothing trains or saves it."""

    def __init__(self, name: str) -> None:
        self.model = sentence_encoder(name)
        self.vectors: dict[str, np.ndarray] = {}
        self.width = self([""]).size(1)

    def __call__(self, texts: Sequence[str]) -> Tensor:  # [texts, width]
        new = [text for text in dict.fromkeys(texts) if text not in self.vectors]
        found = dict(zip(new, self.model.encode(new, show_progress_bar=False), strict=True))
        if len(self.vectors) < _MOST_REMEMBERED:
            self.vectors |= found
        return torch.from_numpy(np.stack([found[text] if text in found else self.vectors[text] for text in texts]))
