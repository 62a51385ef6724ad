base: multi30k_fr_en.yaml
data:
  bribri: {path_src: corpora/bzd/train.es, path_tgt: corpora/bzd/train.bzd, join_pairs: 0.5}
  valid: {path_src: corpora/bzd/dev.es, path_tgt: corpora/bzd/dev.bzd}
save_model: runs/bribri/model
learn_subwords_size: 1000
learn_subwords_type: bpe
losses: {}
dropout: 0.2
batch_size: 4096
train_epochs: 80
valid_metrics: [chrF]
valid_tokenize: 13a
