"""The thesaurus code or the sememes that link two terms."""

import os

import numpy as np

from synrank.core.kernels import I64
from synrank.lexicon.registry import LexiconRegistry
from synrank.lexicon.resources.thesaurus import LEVEL_COUNT


def find_shared_code(term_hashes: I64, lexicons: LexiconRegistry) -> str | None:
    """Return the longest common code prefix of the two `term_hashes`, truncated to a level boundary."""
    thesaurus = lexicons.thesaurus
    synsets, nodes = thesaurus.find_synsets(term_hashes), thesaurus.nodes.reshape(-1, LEVEL_COUNT)
    left, right = synsets.keys[synsets.get_row_slice(0)], synsets.keys[synsets.get_row_slice(1)]
    if not (len(left) and len(right)):
        return None
    levels = (nodes[left][:, None] == nodes[right]).sum(axis=2)
    left_index, right_index = np.unravel_index(levels.argmax(), levels.shape)
    left_code, right_code = str(thesaurus.codes[left[left_index]]), str(thesaurus.codes[right[right_index]])
    prefix = os.path.commonprefix([left_code, right_code])
    return (prefix[:-1] if sum(map(str.isdigit, prefix)) % 2 else prefix) or None


def find_shared_sememes(term_hashes: I64, lexicons: LexiconRegistry) -> str | None:
    """Return the comma-separated sememes common to the two `term_hashes`, or None."""
    hownet = lexicons.require_hownet()
    rows = hownet.find_sememes(term_hashes)
    return (
        ", ".join(
            hownet.names[np.intersect1d(rows.keys[rows.get_row_slice(0)], rows.keys[rows.get_row_slice(1)])].tolist()
        )
        or None
    )
