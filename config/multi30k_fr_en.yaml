# French to English on Multi30k, with sentence matching. First run: tools/get_data.py multi30k
# The corpus is lower-cased and tokenised, so the model reads and writes text in that form.
data:
  multi30k: {path_src: corpora/multi30k/train.fr, path_tgt: corpora/multi30k/train.en}
  valid: {path_src: corpora/multi30k/val.fr, path_tgt: corpora/multi30k/val.en}
transforms: [sentencepiece]
learn_subwords_size: 5000
share_vocab: true
save_model: runs/multi30k_fr_en/model
seed: 1
device: auto
model_dtype: auto

losses:
  sentence_matching: {}
label_smoothing: 0.1

encoder_type: transformer
decoder_type: transformer
enc_layers: 4
dec_layers: 2
hidden_size: 192
heads: 4
transformer_ff: 384
position_encoding: true
share_embeddings: true
share_decoder_embeddings: true
param_init_glorot: true
param_init_embeddings: normal
dropout: 0.15
attention_dropout: 0.0

batch_type: tokens
batch_size: 3072
normalization: tokens
optim: muon
learning_rate: 0.01
adam_beta2: 0.98
weight_decay: 0.2
decay_method: linear
warmup_steps: 40
max_grad_norm: 1
train_epochs: 10

valid_steps: 400
valid_metrics: [BLEU]
valid_tokenize: none
save_checkpoint_steps: 200
keep_checkpoint: 2
