"""What a run does differently when it starts from a Hugging Face model."""
