"""What is indexed of a skill, and the version under which it is kept."""

import re
from collections.abc import Iterable
from contextlib import suppress

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.evals.cases import is_case_file, read_case_file
from skilltrail.domain.text.document import body_of, decode, find_frontmatter, read_document
from skilltrail.domain.traits import texts_of
from skilltrail.projections.search.weights import Indexed
from skilltrail.projections.views import Views

_REVISION = "tree:"


def texts_of_skill(name: str, description: str, document: bytes, prompts: Iterable[str]) -> Indexed:
    """The texts in a SKILL.md, with the `prompts` of the skill's evals."""
    # Few skills have either field, and reading the YAML of all would slow a build by a fifth.
    text = decode(document)
    may_have_fields = re.search("triggers|when.to.use", text[: find_frontmatter(text).end])
    fields = read_document(document, name).fields if may_have_fields else {}
    when_to_use = texts_of(fields, "when_to_use")
    triggers = texts_of(fields, "triggers")
    if len(triggers) == 1:
        triggers = [it.strip() for it in re.split(r"[,;\n]", triggers[0]) if it.strip()]
    examples = dict.fromkeys((*triggers, *prompts))
    return Indexed(name, description, body_of(document), tuple(when_to_use), tuple(examples))


def eval_prompts(name: str, tree: str | None, contents: Contents) -> list[str]:
    """The prompts that should start a revision of a skill. A file that cannot be read gives none."""
    prompts = []
    for path, entry in contents.tree(tree).items():
        if is_case_file(path):
            with suppress(InvalidInputError, ErasedError):
                cases = read_case_file(path, contents.read(entry.digest), name)
                prompts += [case.prompt for case in cases if case.should_trigger]
    return prompts


def revision_version(tree: str) -> str:
    """The version of an approved skill. It names the whole tree, since evals are read beside SKILL.md."""
    return _REVISION + tree


def is_revision(version: str) -> bool:
    """Whether a version is an approved skill's."""
    return version.startswith(_REVISION)


def is_held(version: str, views: Views) -> bool:
    """Whether the history still holds all that was indexed under a version."""
    if not is_revision(version):
        return views.has_blob(version)  # a source skill's SKILL.md
    try:
        tree = views.contents().tree(version.removeprefix(_REVISION))
    except ErasedError:
        return False
    return all(views.has_blob(entry.digest) for entry in tree.values())
