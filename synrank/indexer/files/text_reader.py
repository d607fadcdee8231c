"""Reader for plain text, Markdown and HTML files, one document per file."""

import re
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.indexer.files.format_detection import FORMATS_BY_SUFFIX, Format
from synrank.indexer.files.front_matter import split_front_matter
from synrank.indexer.files.streams import ENCODING_REMEDY, get_suffix, open_blocks, require_encoding

# Crawlers leave runs of NUL bytes. UTF-16 text never has three consecutive ones.
_NUL_PADDING_PATTERN = re.compile(rb"\0{3,}")
_RESERVED_FIELDS = ("id", "_id", "text")
_HIDDEN_TAGS = {"script", "style", "template", "noscript", "svg"}
_INLINE_TAGS = {"a", "b", "i", "u", "em", "strong", "span", "font", "code", "mark", "small", "sub", "sup", "abbr"}


def read_page(path: Path, encoding: str | None) -> dict[str, Any]:
    """Return the title, text and front matter fields of `path`. Raise InvalidInputError if it is unreadable."""
    text, file_format, fields = _read_text(path, encoding), FORMATS_BY_SUFFIX[get_suffix(path)], dict[str, Any]()
    title = ""
    if file_format is Format.HTML:
        title, text = _parse_html(text)
    elif file_format is Format.MARKDOWN:
        front_matter, text = split_front_matter(text)
        heading_match = re.match(r"\s*#+ (.+)", text)
        title = heading_match[1].strip(" \"'#") if heading_match else ""
        for name, value in front_matter.items():
            if name.lower() == "title":
                title = title if value in (None, "") else str(value)
            else:
                fields[f"front_matter_{name}" if name.lower() in _RESERVED_FIELDS else name] = value
    file_stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return {"title": title or ("" if file_stem.isdigit() else file_stem), "text": text.strip(), **fields}


def _read_text(path: Path, encoding: str | None) -> str:
    data = b""
    with open_blocks(path) as blocks:
        for block in blocks:
            if len(data := data + block) > 2 * limits.MAX_DOCUMENT_BYTES:
                raise InvalidInputError(f"A document may have at most {limits.MAX_DOCUMENT_BYTES:,} bytes.")
    data = _NUL_PADDING_PATTERN.sub(lambda match: b"\0" * (match.start() % 2), data)
    try:
        text = data.decode(encoding or require_encoding(data, path))
    except UnicodeError as error:
        raise InvalidInputError(f"{ENCODING_REMEDY} ({error})") from error
    return re.sub("\r\n?", "\n", text).replace("\0", "").lstrip("\ufeff")


class _VisibleTextParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.fragments: dict[str, list[str]] = {"title": [], "body": [], "hidden": []}
        self._current_section, self._closing_tag = "body", ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if not self._closing_tag and (tag in _HIDDEN_TAGS or tag == "title"):
            self._current_section, self._closing_tag = "title" if tag == "title" else "hidden", tag
        elif tag not in _INLINE_TAGS:
            self.fragments["body"].append("\n")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._closing_tag:
            self._current_section, self._closing_tag = "body", ""
        elif tag not in _INLINE_TAGS:
            self.fragments["body"].append("\n")

    def handle_data(self, data: str) -> None:
        self.fragments[self._current_section].append(re.sub(r"\s+", " ", data))


def _parse_html(text: str) -> tuple[str, str]:
    """Return (title, visible body text) of the HTML in `text`."""
    parser = _VisibleTextParser()
    parser.feed(text)
    parser.close()
    lines = (line.strip() for line in "".join(parser.fragments["body"]).split("\n"))
    return "".join(parser.fragments["title"]).strip(), "\n".join(filter(None, lines))
