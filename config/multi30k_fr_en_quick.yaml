# The Multi30k recipe, made smaller and shorter: the quickest way that we found to a tuned OpenNMT-py's quality.
base: multi30k_fr_en.yaml
save_model: runs/multi30k_fr_en_quick/model

learn_subwords_size: 4000
enc_layers: 3
dec_layers: 2
hidden_size: 128
transformer_ff: 256
dropout: 0

batch_size: 2048
learning_rate: 0.008
weight_decay: 0.2
train_epochs: 4.5
valid_steps: 600
