"""The registry of the lexicons installed in one home directory."""

import shutil
from functools import cached_property
from pathlib import Path

from synrank.core.errors import ConflictError
from synrank.core.paths import write_atomically
from synrank.lexicon.array_cache import locate_package_file
from synrank.lexicon.resources.hownet.sememes import GLOSSARY_FILE, NO_TREE_WARNING, HowNet
from synrank.lexicon.resources.semantic_space import SemanticSpace
from synrank.lexicon.resources.thesaurus import CILIN, Thesaurus, parse_thesaurus
from synrank.lexicon.resources.word_vectors import WordVectors


class LexiconRegistry:
    """Loads each lexicon on first use and never reloads it, so a running service needs a restart to use a new one."""

    def __init__(self, home: Path) -> None:
        self.hownet_directory = home / "lexicons" / "hownet"
        self.vectors_directory = home / "lexicons" / "vectors"
        self.space_file = home / "lexicons" / "space" / "vectors.npz"
        self._dictionary_file = home / "lexicons" / "dictionary" / "entries.txt"

    @cached_property
    def thesaurus(self) -> Thesaurus:
        """The user's five-level dictionary if one is installed, otherwise Cilin."""
        if self._dictionary_file.exists():
            return Thesaurus(self._dictionary_file, "dictionary")
        return Thesaurus(locate_package_file(*CILIN), "cilin")

    @cached_property
    def hownet(self) -> HowNet | None:
        return HowNet(self.hownet_directory) if (self.hownet_directory / GLOSSARY_FILE).exists() else None

    @cached_property
    def space(self) -> SemanticSpace | None:
        return SemanticSpace.from_bytes(self.space_file.read_bytes()) if self.space_file.exists() else None

    @cached_property
    def vectors(self) -> WordVectors | None:
        return WordVectors(self.vectors_directory) if self.vectors_directory.exists() else None

    def require_hownet(self) -> HowNet:
        if self.hownet is None:
            raise ConflictError("This method requires HowNet. Run 'synrank lexicon install hownet' first.", "method")
        return self.hownet

    def get_hownet_warnings(self) -> list[str]:
        """Return the warnings that a response computed with HowNet must include."""
        return [NO_TREE_WARNING] if self.hownet and not self.hownet.has_tree else []

    def get_fingerprints(self) -> dict[str, str]:
        installed = {"thesaurus": self.thesaurus, "hownet": self.hownet, "vectors": self.vectors}
        return {name: lexicon.fingerprint for name, lexicon in installed.items() if lexicon}

    def install_dictionary(self, source: Path) -> None:
        parse_thesaurus(source)  # Validate first: an invalid file must not replace a valid one.
        write_atomically(self._dictionary_file, source.read_bytes())

    def remove_lexicon(self, name: str) -> None:
        directory = self.hownet_directory.with_name(name)
        if directory.exists():
            shutil.rmtree(directory)
