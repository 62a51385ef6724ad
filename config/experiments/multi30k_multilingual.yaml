# Matching against the encoder's own reading, for directions that training never sees. The base's comment prepares the corpora.
#   onmt_experiment -config config/experiments/multi30k_multilingual.yaml -jobs 2
title: Unseen directions on Multi30k
base: config/multi30k_multilingual.yaml
output: runs/multi30k_multilingual
seeds: [1]
train: {pressure_every: 0, valid_steps: 5000, model_dtype: bf16}  # one validation, at the end

variants:
  baseline: {losses: {}, train_epochs: 5}  # for about the same time
  matching: {}

tests:
  fr-de: {src: corpora/multi30k/test2016.fr, ref: corpora/multi30k/test2016.de, tgt_lang: de}
  de-fr: {src: corpora/multi30k/test2016.de, ref: corpora/multi30k/test2016.fr, tgt_lang: fr}
  fr-de through English: {src: corpora/multi30k/test2016.fr, ref: corpora/multi30k/test2016.de, tgt_lang: de, through: en}
  de-fr through English: {src: corpora/multi30k/test2016.de, ref: corpora/multi30k/test2016.fr, tgt_lang: fr, through: en}
  en-de: {src: corpora/multi30k/test2016.en, ref: corpora/multi30k/test2016.de, tgt_lang: de}
  fr-en: {src: corpora/multi30k/test2016.fr, ref: corpora/multi30k/test2016.en, tgt_lang: en}
primary: {test: [fr-de, de-fr]}
select: BLEU
translate: {beam_size: 5}
evaluate: {metrics: [BLEU, chrF], tokenize: none}
