"""Lexical resources: the thesaurus, HowNet, word vectors, semantic spaces and synonym rules."""
