"""A semantic space: one embedding per term. `synrank.offline.semantic_space` builds it."""

import io
from dataclasses import dataclass

import numpy as np

from synrank.core.kernels import F32
from synrank.core.ordinal_map import OrdinalMap


@dataclass(frozen=True)
class SemanticSpace:
    words: OrdinalMap
    vectors: F32

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, words=self.words.keys, vectors=(self.vectors / np.abs(self.vectors).max()).astype(np.float16))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> SemanticSpace:
        arrays = np.load(io.BytesIO(data))
        return cls(OrdinalMap.from_keys(arrays["words"]), arrays["vectors"].astype(np.float32))
