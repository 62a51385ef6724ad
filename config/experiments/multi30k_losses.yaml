# Matching and semantic regression in several forms, against the quick Multi30k recipe.
#   tools/get_data.py multi30k && onmt_experiment -config config/experiments/multi30k_losses.yaml -jobs 2
title: Sentence-level losses on Multi30k, French to English
base: config/multi30k_fr_en_quick.yaml
output: runs/multi30k_losses
seeds: [1, 2, 3]
train: {valid_steps: 2000, report_every: 100}  # one validation, at the end

variants:
  baseline: {losses: {}}
  matching: {losses: {sentence_matching: {}}}
  contrastive matching: {losses: {sentence_matching: {distance: contrastive}}}
  regression: {losses: {cross_entropy: {weight: 0.5}, semantic_regression: {weight: 0.5}}}
  delayed regression: {losses: {semantic_regression: {start_step: 400, ramp_steps: 200}}}

tests:
  val: {src: corpora/multi30k/val.fr, ref: corpora/multi30k/val.en}  # for choosing
  test2016: {src: corpora/multi30k/test2016.fr, ref: corpora/multi30k/test2016.en}
select: BLEU
translate: {beam_size: 5}
evaluate: {metrics: [BLEU, chrF], tokenize: none}
