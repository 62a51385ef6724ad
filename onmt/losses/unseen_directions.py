"""Online back-translation (after Zhang et al. 2020), through the directions that have a corpus."""

import torch
from torch import Tensor

from onmt.errors import ConfigError
from onmt.losses import ForwardPass, Loss, LossOptions, LossSetup, option, register_loss


@register_loss("unseen_directions")
class UnseenDirections(Loss):
    """From English with French, and a model that knows English to German, it makes German with French."""

    class Options(LossOptions):
        """Cross entropy in the directions that no corpus has, on sources that the model translates as it trains."""

        start_step: int = option(1000, "The first step with this loss. The model should translate by then.", ge=0)
        share: float = option(0.5, "Of the pairs that can give such a direction, those that do.", gt=0, le=1)

    def __init__(self, options: Options, setup: LossSetup) -> None:
        super().__init__(options, setup)
        corpora, ids = [each.corpus for each in setup.data.corpora], setup.vocabs.src.ids
        tags = {code: ids[tag] for code, tag in corpora[0].transforms.languages.items() if tag in ids}
        directions = {corpus.languages for corpus in corpora}
        # For a corpus and the tag that starts a source, the tags of the languages to translate that source into.
        self.detours = {
            (corpus.name, tags[target]): [
                tag
                for third, tag in tags.items()
                if third != target and (source, third) in directions and (third, target) not in directions
            ]
            for corpus in corpora
            for source, target in [corpus.languages]
            if target in tags
        }
        if not any(self.detours.values()) or setup.vocabs.src.tokens != setup.vocabs.tgt.tokens:
            raise ConfigError(
                "losses.unseen_directions needs share_vocab, a tag for each language, and a language with corpora "
                "into two others that have none between them."
            )

    def forward(self, run: ForwardPass) -> Tensor:
        chosen, draws = [], torch.rand(run.source.sentences, 2).tolist()
        for (source, target), origin, (whether, which) in zip(
            run.batch.examples, run.batch.origins, draws, strict=True
        ):
            if (tags := self.detours.get((origin.corpus, source[0]))) and whether < self.options.share:
                chosen.append(([tags[int(which * len(tags))], *source[1:]], source[0], target))
        if not chosen:
            return run.encoder_states.new_zeros(())
        asked, tags, targets = zip(*chosen, strict=True)
        sources = ([tag, *ids] for tag, (ids,) in zip(tags, run.sample(asked, 1, temperature=0), strict=True))
        return -run.over(list(zip(sources, targets, strict=True))).log_probabilities().sum()
