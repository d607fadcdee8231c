"""Text analysis: normalization, tokenization, stemming and stop words."""
