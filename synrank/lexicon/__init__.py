"""Text analysis and lexical resources: normalization, tokenization, Cilin, HowNet and user vocabularies."""
