# The quick Multi30k recipe with the embeddings of Jung et al. 2022: whole words, in frozen tables from word2vec.
base: multi30k_fr_en_quick.yaml
save_model: runs/multi30k_fr_en_frozen/model
transforms: []
share_vocab: false
share_embeddings: false
share_decoder_embeddings: false
src_words_min_frequency: 2
tgt_words_min_frequency: 2

embeddings_type: word2vec
freeze_word_vecs_enc: true
freeze_word_vecs_dec: true
word_vec_size: 128

train_epochs: 3
valid_steps: 1000
