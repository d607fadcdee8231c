"""Index settings and the manifest, which are immutable until a rebuild."""

import re
import secrets
from datetime import tzinfo
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from synrank.core.errors import ConflictError, InvalidInputError
from synrank.core.timezones import get_local_timezone_name, parse_timezone

FORMAT_VERSION = 2
"""The storage format version, covering documents, their analysis and artifacts. See docs/storage.md."""

OTHER_FIELDS = "*"

_INDEX_NAME_PATTERN = re.compile(r"[^\W_][\w.-]*")
_FieldWeight = Annotated[float, Meta(gt=0, le=20)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id_field: Annotated[str | None, Meta(description="The field with the id; '' makes ids from content.")] = None
    title_field: Annotated[str | None, Meta(description="The field with the title.")] = None
    text_field: Annotated[str | None, Meta(description="The field with the body.")] = None
    label_field: Annotated[str | None, Meta(description="The field with the category.")] = None
    fields: Annotated[
        dict[str, _FieldWeight],
        Meta(max_length=30, description="Searched fields and their weights, up to 20. '*' is every other string."),
    ] = {}
    unsearched_fields: Annotated[
        list[str] | None, Meta(description="Fields that are never searched, whatever their name.")
    ] = None
    keywords: Annotated[Literal["tfidf", "small_world"], Meta(description="Use tfidf or small_world.")] = "tfidf"
    dictionary: Annotated[list[str], Meta(description="Words that the segmenter must keep whole.")] = []
    stop_words: Annotated[list[str], Meta(description="Stop words, besides the built-in ones.")] = []
    shards: Annotated[int | None, Meta(description="Primary shards, on a cluster.")] = None
    replicas: Annotated[int | None, Meta(description="Replicas of each shard, on a cluster.")] = None
    timezone: Annotated[
        str | None,
        Meta(description="The zone of dates without an offset, such as Asia/Shanghai; by default the host's."),
    ] = None

    def get_timezone(self) -> tzinfo:
        return parse_timezone("UTC" if self.timezone is None else self.timezone)

    def __post_init__(self) -> None:
        self.get_timezone()
        if (self.shards is not None and not 1 <= self.shards <= 1024) or not 0 <= (self.replicas or 0) <= 100:
            raise ValueError("shards must be from 1 to 1024, and replicas from 0 to 100")


class Manifest(msgspec.Struct, frozen=True):
    """Identifies the live generation of an index. A rebuild creates a generation and then swaps the manifest."""

    format: int
    generation: str
    settings: Settings
    lexicons: dict[str, str]

    @classmethod
    def create_generation(cls, settings: Settings, lexicons: dict[str, str]) -> Manifest:
        """Return a new generation's manifest, with this machine's time zone unless `settings` has one."""
        settings = msgspec.structs.replace(settings, timezone=settings.timezone or get_local_timezone_name())
        return cls(FORMAT_VERSION, secrets.token_hex(4), settings, lexicons)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Manifest:
        raw_manifest = msgspec.json.decode(data)
        if raw_manifest["format"] > FORMAT_VERSION:
            raise ConflictError(
                f"Index {name!r} is stored in format {raw_manifest['format']}, "
                f"and this synrank reads up to {FORMAT_VERSION}. Upgrade synrank."
            )
        return msgspec.convert(raw_manifest, cls)

    def to_bytes(self) -> bytes:
        return msgspec.json.encode(self)


def validate_index_name(name: str) -> str:
    """Return `name` if it is valid. It is used in paths and URLs, so separators and wildcards are rejected."""
    if (
        not (_INDEX_NAME_PATTERN.fullmatch(name) and name == name.lower() and len(name.encode()) <= 200)
        or ".synrank" in name
    ):
        raise InvalidInputError(
            f"{name[:80]!r} is not an index name. Use lower-case letters, digits, '.', '-' and '_', "
            "starting with a letter or digit.",
            "index",
        )
    return name
