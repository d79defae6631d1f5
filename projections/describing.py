"""What the views keep of a skill's SKILL.md."""

from __future__ import annotations

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.text.document import read_document
from skilltrail.domain.traits import CODEX_SETTINGS, encode_traits
from skilltrail.domain.tree import document_path


def describe(name: str, tree_digest: str, contents: Contents) -> tuple[str, str, str]:
    """The digest of a tree's SKILL.md, its description and its traits."""
    try:
        tree = contents.tree(tree_digest)
        digest = tree[document_path(tree)].digest
        document = read_document(contents.read(digest), name)
        settings = contents.read(tree[CODEX_SETTINGS].digest) if CODEX_SETTINGS in tree else None
    except (ErasedError, InvalidInputError):
        # A copy that is catching up can pass a revision that a later event has erased.
        return "", "", ""
    return digest, document.description, encode_traits(document.fields, settings)
