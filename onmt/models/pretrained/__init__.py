"""Hugging Face encoder-decoders behind our model interface. The layers are transformers' own."""
