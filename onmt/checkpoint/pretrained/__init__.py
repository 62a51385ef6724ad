"""Hugging Face models as checkpoints: opened, fine-tuned and released."""
