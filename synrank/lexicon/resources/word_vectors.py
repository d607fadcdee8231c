"""Optional static word embeddings from a model2vec model."""

import os
import shutil
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from synrank.core.errors import ConflictError, InvalidInputError
from synrank.core.fingerprints import compute_fingerprint
from synrank.core.kernels import F32, I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.lexicon.analysis.analyzer import stem_word
from synrank.lexicon.analysis.token_batch import TokenBatch, hash_terms
from synrank.lexicon.array_cache import Arrays, load_or_build_arrays, restore_ordinal_map, to_named_arrays

_METADATA_FILE = "synrank.txt"
_COMMON_WORD_COUNTS = {"zh": 50_000, "en": 40_000}
"""How many frequent words per language have precomputed vectors, so that a query encodes only its rare words."""


class WordVectors:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.name, self.fingerprint = (directory / _METADATA_FILE).read_text("utf-8").splitlines()
        arrays = load_or_build_arrays(f"vectors-{self.fingerprint}", self._build_arrays)
        self.words = restore_ordinal_map(arrays, "words")
        self.spellings = arrays["spellings"]
        self.matrix = arrays["vectors"]

    def embed_tokens(self, batch: TokenBatch, positions: I64) -> F32:
        """Return a unit vector per token at `positions`, or zeros if the model has none of its subwords."""
        ordinals = self.words.find_ordinals(batch.hash_tokens(positions))
        vectors = self.matrix[ordinals]
        if (missing_mask := ordinals < 0).any():
            vectors[missing_mask] = self._encode_words(batch.get_surface_forms(positions[missing_mask]))
        return vectors

    @cached_property
    def _model(self) -> Any:
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # The tokenizer's threads do not survive a fork.
        return _load_model(self._directory)

    def _encode_words(self, words: list[str]) -> F32:
        vectors = self._model.encode(words).astype(np.float32)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)

    def _build_arrays(self) -> Arrays:
        surface_forms: dict[str, str] = {}
        for word in _load_common_words():
            surface_forms.setdefault(stem_word(word), word)
        return {
            **to_named_arrays("words", OrdinalMap.from_keys(hash_terms(surface_forms))),
            "spellings": np.array(list(surface_forms)),
            "vectors": self._encode_words(list(surface_forms.values())),
        }


def install_vectors(directory: Path, source: str, *, distil: bool = False) -> None:
    """Install the model `source`, a Hugging Face name or a local directory, into `directory`.

    `source` is a model2vec model or, with `distil`, a sentence transformer.
    """
    try:
        model = _distill_model(source) if distil else _load_model(source)
    except (OSError, ValueError) as error:
        raise InvalidInputError(
            f"Cannot load {source!r} as a model2vec model: {str(error).splitlines()[0]} "
            "For a sentence transformer, add --distil."
        ) from error
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "model")
        model.save_pretrained(staging_directory)
        (staging_directory / _METADATA_FILE).write_text(
            f"{source}\n{compute_fingerprint(model.embedding.tobytes())}\n", "utf-8"
        )
        shutil.rmtree(directory, ignore_errors=True)
        staging_directory.rename(directory)


def _load_common_words() -> list[str]:
    import wordfreq

    word_lists = (wordfreq.top_n_list(language, count) for language, count in _COMMON_WORD_COUNTS.items())
    return list(dict.fromkeys(word for words in word_lists for word in words if word.isalpha()))


def _load_model(source: str | Path) -> Any:
    try:
        from model2vec import StaticModel
    except ImportError as error:
        raise ConflictError(
            "Word vectors require the 'vectors' extra. In synrank's source directory, run: pip install '.[vectors]'"
        ) from error
    return StaticModel.from_pretrained(source)


def _distill_model(source: str) -> Any:
    try:
        from model2vec.distill import distill
    except ImportError as error:
        raise ConflictError(
            "Distillation requires torch; serving does not. Run: pip install 'model2vec[distill]'"
        ) from error
    # Embedding each common word as one token ranks better than averaging its subword embeddings.
    return distill(source, vocabulary=_load_common_words(), pca_dims=256)
