# A good config by hand for tens of thousands of pairs on a CPU, which benchmarks.auto compares with.
transforms: [sentencepiece, filtertoolong]
learn_subwords_size: 4000
share_vocab: true
device: auto

encoder_type: transformer
decoder_type: transformer
enc_layers: 3
dec_layers: 2
hidden_size: 128
heads: 4
transformer_ff: 256
position_encoding: true
share_embeddings: true
share_decoder_embeddings: true
param_init_glorot: true
param_init_embeddings: normal
dropout: 0.1
attention_dropout: 0
label_smoothing: 0.1

batch_type: tokens
batch_size: 2048
normalization: tokens
optim: muon
learning_rate: 0.008
adam_beta2: 0.98
weight_decay: 0.2
decay_method: linear
warmup_steps: 40
max_grad_norm: 1

valid_steps: 500
valid_metrics: [BLEU]
save_checkpoint_steps: 500
keep_checkpoint: 2
