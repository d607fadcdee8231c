"""The reader that applies the current request's tenant token or public key."""

from flask import g

from synrank.api.endpoints import get_client
from synrank.api.public_keys import PublicKey
from synrank.client.index_reader import IndexReader
from synrank.client.scoped_reader import ScopedReader


def get_reader(name: str) -> IndexReader:
    index, restriction = get_client().index(name), g.restriction
    if restriction is None:
        return index
    if isinstance(restriction, PublicKey):
        return ScopedReader(index, restriction.scope, show_hidden_shared_terms=restriction.show_shared)
    return ScopedReader(index, restriction)
