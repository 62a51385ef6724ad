"""How a Hugging Face model reads and writes text. Nothing here imports torch or transformers."""
