"""The consent that a sync needs before it deletes most of an index."""

from synrank.core.errors import ConflictError


def require_deletion_consent(name: str, deletion_count: int, document_count: int, *, has_consent: bool) -> None:
    """Raise ConflictError if `deletion_count` is over half of `document_count`, unless `has_consent`."""
    if 2 * deletion_count > document_count and not has_consent:
        raise ConflictError(
            f"The sync would delete {deletion_count:,} of the {document_count:,} documents of {name!r}, so it deleted "
            "none. Check the source. If that is intended, repeat with --yes (allow_mass_deletion=True)."
        )
