# The Multi30k recipe, wider and longer, with the consistency loss.
base: multi30k_fr_en.yaml
save_model: runs/multi30k_fr_en_long/model

losses:
  consistency: {weight: 3, cutoff: 0.05}
hidden_size: 256
transformer_ff: 512
dec_layers: 3
dropout: 0.2
batch_size: 8192
weight_decay: 0.15
train_epochs: 30
