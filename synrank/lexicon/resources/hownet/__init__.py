"""HowNet: sememe definitions of words. Not bundled; `synrank lexicon install hownet` downloads or imports it."""
