# A small model with the loss of Jung et al. 2022, on frozen word2vec. The paper's own models are in papers/.
# It trains on the synthetic sample. For your own raw text, add
#   -train_src train.fr -train_tgt train.en -valid_src valid.fr -valid_tgt valid.en -save_model runs/mine/model
data:
  sample: {path_src: data/sample/train.fr, path_tgt: data/sample/train.en}
  valid: {path_src: data/sample/valid.fr, path_tgt: data/sample/valid.en}
transforms: [protect, moses, filtertoolong]
src_lang: fr
tgt_lang: en
src_seq_length: 100
tgt_seq_length: 100
save_model: runs/fr_en_matching/model
seed: 1

embeddings_type: word2vec  # trained on the corpus; or random, or bert
freeze_word_vecs_enc: true
freeze_word_vecs_dec: true
losses:
  sentence_matching: {structure: source_2, distance: hamming, hidden_size: 250}
label_smoothing: 0.1

encoder_type: transformer
decoder_type: transformer
layers: 2
hidden_size: 128
heads: 4
transformer_ff: 512
position_encoding: true
param_init_glorot: true
dropout: 0.1
attention_dropout: 0.0

batch_type: tokens
batch_size: 1536
normalization: tokens
optim: muon
learning_rate: 0.006
adam_beta2: 0.98
decay_method: linear
warmup_steps: 30
max_grad_norm: 1
train_epochs: 8

valid_steps: 100
valid_metrics: [BLEU]
save_checkpoint_steps: 500
keep_checkpoint: 2
