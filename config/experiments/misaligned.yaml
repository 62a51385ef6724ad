# Training on what `onmt_prepare -drop_misaligned` keeps, against training on all. The corpus comes from any French-English pairs:
#   python -m benchmarks.misaligned --input europarl.fr europarl.en --langs fr en --kinds scattered --keep corpora/noisy
#   onmt_experiment -config config/experiments/misaligned.yaml -jobs 2
title: Dropping misaligned pairs from Europarl
base: config/multi30k_fr_en_quick.yaml
output: runs/misaligned
seeds: [1, 2, 3]
train:
  data:
    train: {path_src: corpora/noisy/all.src, path_tgt: corpora/noisy/all.tgt}
  losses: {}
  learn_subwords_type: bpe
  train_epochs: null
  train_steps: 700  # the same work for both
  pressure_every: 0

variants:
  all pairs: {}
  kept pairs:
    data.train: {path_src: corpora/noisy/kept.src, path_tgt: corpora/noisy/kept.tgt}

tests:
  test: {src: corpora/noisy/test.src, ref: corpora/noisy/test.tgt}
translate: {beam_size: 1}
evaluate: {metrics: [BLEU, chrF]}
