"""Authorization: keys, tenant tokens, and the loopback checks for a service without keys."""

import base64
import contextlib
import hmac
import ipaddress
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from flask import Request

from synrank.api.public_keys import PublicKey, PublicKeys
from synrank.api.tenant_tokens import is_token, verify_token
from synrank.client.access_scope import AccessScope
from synrank.client.client import Client
from synrank.core.errors import ForbiddenError, InvalidInputError, UnauthorizedError

Permission = Literal["none", "public", "scoped", "read", "write"]
"""`scoped` accepts a tenant token as well as a read key, and `public` also a public key.

A view with either permission must reach its index through `synrank.api.readers.get_reader`.
"""
SCOPED_PERMISSIONS = ("public", "scoped")

_FORWARDING_HEADERS = frozenset(
    f"HTTP_{name}"
    for name in ("FORWARDED", "VIA", "X_FORWARDED_FOR", "X_FORWARDED_HOST", "X_FORWARDED_PROTO", "X_REAL_IP")
)


@dataclass
class Access:
    read_keys: list[str] = field(default_factory=list, repr=False)
    write_keys: list[str] = field(default_factory=list, repr=False)
    public_keys: PublicKeys = field(default_factory=PublicKeys)

    @classmethod
    def from_environment(cls, public_keys: Path | None = None) -> Access:
        read_keys, write_keys = map(read_environment_keys, ("SYNRANK_READ_KEY", "SYNRANK_WRITE_KEY"))
        path = public_keys or os.environ.get("SYNRANK_PUBLIC_KEYS")
        return cls(read_keys, write_keys, PublicKeys.from_file(Path(path)) if path else PublicKeys())

    @property
    def has_keys(self) -> bool:
        """Return whether any key is configured.

        A public key counts: it implies that untrusted clients can reach the service, possibly through a loopback proxy.
        """
        return bool(self.read_keys or self.write_keys or self.public_keys)

    def validate_public_keys(self, public_keys: PublicKeys, client: Client) -> None:
        """Raise InvalidInputError if one of `public_keys` is also a secret key, or its method is not installed."""
        for key in public_keys:
            if key.key in (*self.read_keys, *self.write_keys):
                raise InvalidInputError(
                    f"{public_keys.path}: a public key equals a read or write key, which it would publish. Change one."
                )
            if remedy := key.describe_missing_resource(client):
                raise InvalidInputError(f"{public_keys.path}: key {key.key!r} uses the method {key.method}. {remedy}")

    def reload_public_keys(self, client: Client) -> None:
        """Read the public key file again. If it is invalid, raise InvalidInputError and keep the current keys."""
        if self.public_keys.path:
            public_keys = PublicKeys.from_file(self.public_keys.path)
            self.validate_public_keys(public_keys, client)
            self.public_keys = public_keys

    def check_permission(self, request: Request, permission: Permission) -> AccessScope | PublicKey | None:
        """Raise unless `request` has `permission`. Return the token's scope or the public key that restricts it."""
        if permission == "none":
            return None
        if not self.has_keys:
            _check_local_request(request)
            if "HTTP_AUTHORIZATION" in request.environ and find_token(request):
                raise UnauthorizedError("The service cannot verify a tenant token. Set SYNRANK_READ_KEY.")
            return None
        request_keys = extract_keys(request)
        if permission == "public":
            for name in (request.args.get("key", ""), *request_keys):
                if public_key := self.public_keys.find_key(name):
                    return public_key
        if _has_matching_key(request_keys, self.write_keys):
            return None
        if _has_matching_key(request_keys, self.read_keys):
            if permission == "write":
                raise ForbiddenError("This key can only read. Use the one in SYNRANK_WRITE_KEY.")
            return None
        if token := find_token(request):
            scope = verify_token(token, self.read_keys)
            if permission not in SCOPED_PERMISSIONS:
                raise ForbiddenError("This route cannot apply a tenant token's scope. Use a read or write key.")
            return scope
        if any(map(self.public_keys.find_key, request_keys)):
            raise ForbiddenError("A public key grants access only to similar documents.")
        raise UnauthorizedError("Send a valid key, as 'Authorization: Bearer KEY'.")


def read_environment_keys(variable: str) -> list[str]:
    """Return the comma-separated keys in `variable`. Several keys allow a rotation without downtime."""
    return [key for entry in os.environ.get(variable, "").split(",") if (key := entry.strip())]


def extract_keys(request: Request) -> list[str]:
    """Return the keys in `request`: a raw or bearer token, X-API-Key, Elasticsearch's ApiKey or a Basic password."""
    authorization = request.headers.get("authorization", "").strip()
    scheme, _, credential = authorization.partition(" ")
    keys = [credential.strip(), authorization, request.headers.get("x-api-key", "")]
    if scheme.lower() in ("basic", "apikey"):
        with contextlib.suppress(ValueError):
            keys.append(base64.b64decode(credential).decode().partition(":")[2])
    return [key for key in keys if key]


def find_token(request: Request) -> str | None:
    """Return the unverified tenant token in `request`, if it has one."""
    return next(filter(is_token, extract_keys(request)), None)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _has_matching_key(request_keys: list[str], keys: list[str]) -> bool:
    return any(hmac.compare_digest(request_key.encode(), key.encode()) for request_key in request_keys for key in keys)


def _check_local_request(request: Request) -> None:
    """Raise ForbiddenError unless `request` is direct and same-origin, with a loopback Host and peer address.

    A web page can make a browser send requests to loopback, even under its own host name through DNS rebinding.
    """
    host = request.headers.get("host", "localhost")
    try:
        hostname = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        hostname = ""
    if not (is_loopback(hostname) and is_loopback(request.remote_addr or "localhost")):
        raise ForbiddenError(
            "Without a key, synrank answers only on localhost. Set SYNRANK_READ_KEY or SYNRANK_WRITE_KEY."
        )
    if any(map(request.environ.__contains__, _FORWARDING_HEADERS)):
        raise ForbiddenError(
            "Without a key, synrank does not answer through a reverse proxy. Set SYNRANK_READ_KEY or SYNRANK_WRITE_KEY."
        )
    origin, fetch_site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
    if (origin and origin.partition("://")[2] != host) or fetch_site not in ("none", "same-origin"):
        raise ForbiddenError("A page from another origin needs a public key. See docs/widget.md.")
