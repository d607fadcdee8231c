"""Lexicon installation and status."""

from pathlib import Path

import msgspec

from synrank.core.errors import ConflictError, InvalidInputError
from synrank.lexicon.registry import LexiconRegistry
from synrank.lexicon.resources.hownet.installer import download_hownet, import_hownet
from synrank.lexicon.resources.word_vectors import install_vectors


class LexiconState(msgspec.Struct):
    name: str
    installed: bool
    words: int
    state: str


def install_lexicon(home: Path, name: str, source: str | None, *, distil: bool = False) -> list[str]:
    """Install lexicon `name` from `source` into `home`, and return non-fatal warnings."""
    lexicons = LexiconRegistry(home)
    if name == "hownet" and source is None:
        warnings = download_hownet(lexicons.hownet_directory)
        if lexicons.hownet is None:
            raise ConflictError(f"{' '.join(warnings)} To install from local files, pass --from PATH.")
        return warnings
    if source is None:
        source_hint = "FILE" if name == "dictionary" else "MODEL, a model2vec model's name or directory"
        raise InvalidInputError(f"Lexicon {name!r} requires a source. Pass --from {source_hint}.")
    if name == "vectors":
        install_vectors(lexicons.vectors_directory, source, distil=distil)
    elif not Path(source).exists():
        raise InvalidInputError(f"There is no file or directory {source}.")
    elif name == "hownet":
        import_hownet(lexicons.hownet_directory, Path(source))
        if lexicons.hownet is None:
            return ["Only the sememe tree is installed. Run 'synrank lexicon install hownet' for the glossary."]
    else:
        lexicons.install_dictionary(Path(source))
        return ["Run 'synrank rebuild NAME' to update the stored codes to the new dictionary."]
    return []


def describe_lexicons(lexicons: LexiconRegistry) -> list[LexiconState]:
    """Return the installation state of the thesaurus and of each optional lexicon."""
    thesaurus, hownet, vectors, space = lexicons.thesaurus, lexicons.hownet, lexicons.vectors, lexicons.space
    hownet_state = " ".join(lexicons.get_hownet_warnings()) or f"{len(hownet.names):,} sememes" if hownet else ""
    optional_lexicons = (
        ("hownet", hownet, hownet_state, "synrank lexicon install hownet"),
        ("vectors", vectors, vectors.name if vectors else "", "synrank lexicon install vectors --from MODEL"),
        ("space", space, "built", "synrank space --definitions FILE"),
    )
    return [
        LexiconState(thesaurus.name, True, len(thesaurus.words), f"{len(thesaurus.codes):,} codes"),
        *(
            LexiconState(name, True, len(lexicon.words), state)
            if lexicon
            else LexiconState(name, False, 0, f"not installed: {install_command}")
            for name, lexicon, state, install_command in optional_lexicons
        ),
    ]
