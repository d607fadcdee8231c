"""Tenant tokens: JWTs that are signed with a read key and carry an access scope. See docs/access.md."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import jwt

from synrank.client.access_scope import AccessScope
from synrank.core.errors import InvalidInputError, UnauthorizedError
from synrank.core.parsing import convert_value
from synrank.indexer.settings import validate_index_name
from synrank.reranker.query.filters import list_filter_fields, validate_filters

MIN_SECURE_KEY_BYTES = 32
"""The minimum of RFC 7518 for HS256. A token's holder can guess a weaker key offline."""

_ALGORITHM = "HS256"
_REGISTERED_CLAIMS = ("exp", "nbf", "iat", "iss", "sub", "jti")

# `synrank token` reports a short key itself, and the server's log must stay JSON.
warnings.filterwarnings("ignore", category=jwt.InsecureKeyLengthWarning)


class _ScopeClaims(AccessScope, frozen=True, forbid_unknown_fields=True):
    """Unknown claims are rejected, because a misspelt `fields` would make every field visible."""


def is_token(credential: str) -> bool:
    return credential.startswith("ey") and credential.count(".") == 2


def sign_token(claims: dict[str, Any], read_key: str, lifetime_seconds: int) -> str:
    """Return a token with the scope in `claims`. Raise InvalidInputError if the scope is invalid."""
    _parse_scope(claims)
    return jwt.encode({**claims, "exp": int(time.time()) + lifetime_seconds}, _load_key(read_key), _ALGORITHM)


def verify_token(token: str, read_keys: Sequence[str]) -> AccessScope:
    """Return the scope of `token`. Raise UnauthorizedError unless it is valid and signed with one of `read_keys`."""
    for read_key in read_keys:
        try:
            claims = jwt.decode(
                token, _load_key(read_key), [_ALGORITHM], {"require": ["exp"], "verify_iat": False, "verify_sub": False}
            )
            return _parse_scope({name: value for name, value in claims.items() if name not in _REGISTERED_CLAIMS})
        except jwt.InvalidSignatureError:
            continue
        except jwt.ExpiredSignatureError:
            raise UnauthorizedError("The tenant token has expired. Sign a new one.") from None
        except (jwt.PyJWTError, InvalidInputError) as error:
            raise UnauthorizedError(f"The tenant token is invalid: {error!s:.400}") from None
    raise UnauthorizedError("The tenant token is not signed with a key in SYNRANK_READ_KEY.")


def _load_key(read_key: str) -> jwt.Key:
    return jwt.Key.from_secret(read_key.encode(), _ALGORITHM)


def _parse_scope(claims: dict[str, Any]) -> AccessScope:
    scope = convert_value(claims, _ScopeClaims)
    for name in scope.indexes:
        validate_index_name(name)
    validate_filters(scope.filters)
    if not list_filter_fields(scope.filters):  # JSON.stringify turns {tenant: undefined} into {}.
        raise InvalidInputError("filters must name at least one field.", "filters")
    return scope
