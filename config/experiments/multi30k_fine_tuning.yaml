# Whether a loss helps t5-small to adapt to 640 raw pairs with LoRA. A CPU is enough.
#   tools/get_data.py multi30k
#   for l in en de; do head -n 640 corpora/multi30k/raw/train.$l > corpora/multi30k/raw/first640.$l; done
#   onmt_experiment -config config/experiments/multi30k_fine_tuning.yaml
title: Losses in a fine-tune of t5-small on Multi30k, English to German
output: runs/multi30k_fine_tuning
seeds: [1, 2, 3]
train:
  train_from: google-t5/t5-small
  lora_rank: 16
  src_lang: en
  tgt_lang: de
  data:
    multi30k: {path_src: corpora/multi30k/raw/first640.en, path_tgt: corpora/multi30k/raw/first640.de}
  train_epochs: 1
  pressure_every: 0

variants:
  baseline: {losses: {}}
  matching: {losses: {sentence_matching: {pressure: 0.1}}}  # its default weight hardly reaches T5's encoder
  regression: {losses: {semantic_regression: {}}}
  consistency: {losses: {consistency: {}}}

tests:
  test2016: {src: corpora/multi30k/raw/test2016.en, ref: corpora/multi30k/raw/test2016.de}
translate: {beam_size: 1, engine: ctranslate2, quantization: int8}
evaluate: {metrics: [BLEU, chrF]}
