# The Multi30k recipe as it ships, on all the cores.
#   tools/get_data.py multi30k && onmt_experiment -config config/experiments/multi30k_recipe.yaml
title: The Multi30k recipe, French to English
base: config/multi30k_fr_en.yaml
output: runs/multi30k_recipe
seeds: [1]
train: {pressure_every: 0}

variants:
  recipe: {}

tests:
  val: {src: corpora/multi30k/val.fr, ref: corpora/multi30k/val.en}  # for choosing
  test2016: {src: corpora/multi30k/test2016.fr, ref: corpora/multi30k/test2016.en}
select: BLEU
translate: {beam_size: 5}
evaluate: {metrics: [BLEU, chrF], tokenize: none}
