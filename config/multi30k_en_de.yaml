base: multi30k_fr_en_long.yaml
data:
  multi30k: {path_src: corpora/multi30k/train.en, path_tgt: corpora/multi30k/train.de}
  valid: {path_src: corpora/multi30k/val.en, path_tgt: corpora/multi30k/val.de}
save_model: runs/multi30k_en_de/model
learn_subwords_size: 6000
learn_subwords_type: bpe
losses: {}
