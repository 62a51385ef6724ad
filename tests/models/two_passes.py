from onmt.losses import Loss


class TwoPasses(Loss):
    def forward(self, run):
        first = run.encoder_states.cos().sum() + run.decoder_states.sin().sum()
        return first + run.again().decoder_states.square().sum()
