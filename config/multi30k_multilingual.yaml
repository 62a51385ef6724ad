# English, French and German in one model, which also translates between French and German though it never sees that pair.
# The two corpora share no caption. First run:
#   tools/get_data.py multi30k
#   for l in en fr; do head -n 14500 corpora/multi30k/train.$l > corpora/multi30k/first.$l; done
#   for l in en de; do tail -n +14501 corpora/multi30k/train.$l > corpora/multi30k/second.$l; done
# Choose the language with: onmt_translate -tgt_lang de
base: multi30k_fr_en_quick.yaml
data:
  french: {path_src: corpora/multi30k/first.en, path_tgt: corpora/multi30k/first.fr, src_lang: en, tgt_lang: fr, both_ways: true}
  german: {path_src: corpora/multi30k/second.en, path_tgt: corpora/multi30k/second.de, src_lang: en, tgt_lang: de, both_ways: true}
  valid_french: {path_src: corpora/multi30k/val.en, path_tgt: corpora/multi30k/val.fr, src_lang: en, tgt_lang: fr, both_ways: true}
  valid_german: {path_src: corpora/multi30k/val.en, path_tgt: corpora/multi30k/val.de, src_lang: en, tgt_lang: de, both_ways: true}
  valid_unseen: {path_src: corpora/multi30k/val.fr, path_tgt: corpora/multi30k/val.de, src_lang: fr, tgt_lang: de, both_ways: true}
learn_subwords_size: 6000
learn_subwords_type: bpe
train_epochs: 4
valid_steps: 1200
save_model: runs/multi30k_multilingual/model
losses:
  sentence_matching: {target: encoder}
