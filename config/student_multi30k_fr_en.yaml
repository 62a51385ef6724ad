# A student of multi30k_fr_en.yaml's model: its encoder and one decoder layer, trained on its translations and the references.
# docs/translation_speed.md has the two commands that make the start and the targets.
base: multi30k_fr_en.yaml
data:
  teacher: {path_src: corpora/multi30k/train.fr, path_tgt: runs/student/train.en}
  multi30k: {path_src: corpora/multi30k/train.fr, path_tgt: corpora/multi30k/train.en}
  valid: {path_src: corpora/multi30k/val.fr, path_tgt: corpora/multi30k/val.en}
train_from: runs/student/start.pt
reset_optim: all
save_model: runs/student/model

dec_layers: 1
learning_rate: 0.005
train_epochs: 4
