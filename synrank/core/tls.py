"""TLS settings for connections to a cluster."""

import ssl

from synrank.core.errors import InvalidInputError


def create_ssl_context(ca_file: str) -> ssl.SSLContext:
    """Return a verifying context that trusts only the certificate authority in `ca_file`."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InvalidInputError(f"Cannot read the CA file {ca_file}: {error}.", "ca_file") from None
    # Strict mode rejects a CA without the keyUsage extension, which is what Elasticsearch generates.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
