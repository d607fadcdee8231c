"""A sequence of byte strings stored in one array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from synrank.core.kernels import I64, U8
from synrank.core.sparse_rows import lengths_to_offsets


@dataclass(frozen=True)
class ByteRows:
    """Row `r` is `data[offsets[r]:offsets[r + 1]]`. Kernels read `data` directly, with no per-row objects."""

    data: U8
    offsets: I64

    @classmethod
    def from_values(cls, values: Sequence[bytes]) -> ByteRows:
        return cls(np.frombuffer(b"".join(values), np.uint8), lengths_to_offsets(map(len, values)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> bytes:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes()

    def __iter__(self) -> Iterator[bytes]:
        data = self.data.tobytes()
        return (data[start:end] for start, end in pairwise(self.offsets.tolist()))
