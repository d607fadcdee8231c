"""The small blobs that an engine stores with each index, so that every replica reads the same data."""

from enum import StrEnum


class Artifact(StrEnum):
    """The artifacts whose versions every process watches."""

    MANIFEST = "manifest"
    STATISTICS = "statistics"
    VOCABULARY = "vocabulary"
    WEIGHTS = "weights"
    SPACE = "space"
    SYNC_STATE = "copy"
    PAGE_OWNERS = "pages"


def get_idf_artifact_name(generation: str) -> str:
    """Return the name of the artifact with the frozen statistics by which `generation` chooses keywords."""
    return f"idf-{generation}"
