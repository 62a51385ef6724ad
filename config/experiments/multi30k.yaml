# Both papers' losses, and matching at a set pressure, on a very small model: a first try of `onmt_experiment`.
#   tools/get_data.py multi30k && onmt_experiment -config config/experiments/multi30k.yaml -jobs 2
title: Sentence-level losses on Multi30k, French to English
base: config/multi30k_fr_en.yaml
output: runs/multi30k
seeds: [1, 2, 3]

train:
  learn_subwords_size: 3000
  enc_layers: 2
  dec_layers: 1
  hidden_size: 96
  heads: 4
  transformer_ff: 192
  dropout: 0
  batch_size: 2048
  learning_rate: 0.012
  train_epochs: 2
  valid_steps: 125

variants:
  baseline: {losses: {}}
  matching: {losses: {sentence_matching: {}}}
  matching at pressure 0.1: {losses: {sentence_matching: {pressure: 0.1}}}
  regression: {losses: {cross_entropy: {weight: 0.5}, semantic_regression: {weight: 0.5}}}

tests:
  test2016: {src: corpora/multi30k/test2016.fr, ref: corpora/multi30k/test2016.en}
select: BLEU
translate: {beam_size: 5}
evaluate: {metrics: [BLEU, chrF, TER], tokenize: none}
