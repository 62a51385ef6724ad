# The loss that needs a second pass, against a baseline with as many passes. It needs a GPU.
#   onmt_experiment -config config/experiments/multi30k_consistency.yaml -jobs 6
title: Consistency on Multi30k, French to English
base: config/multi30k_fr_en_long.yaml
output: runs/multi30k_consistency
seeds: [1, 2, 3]
train: {model_dtype: bf16, cuda_graphs: true, pressure_every: 0, valid_steps: 5000, save_checkpoint_steps: 0}

variants:
  baseline for 60 epochs: {losses: {}, train_epochs: 60, dropout: 0.3}
  consistency for 30 epochs: {}

tests:
  val: {src: corpora/multi30k/val.fr, ref: corpora/multi30k/val.en}  # for choosing
  test2016: {src: corpora/multi30k/test2016.fr, ref: corpora/multi30k/test2016.en}
translate: {beam_size: 5}
evaluate: {metrics: [BLEU, chrF], tokenize: none}
