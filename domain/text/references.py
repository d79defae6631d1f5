"""References to files outside a skill, which are neither reviewed nor delivered with it."""

import posixpath
import re
from collections.abc import Iterator

_FENCE = r"[ \t]*(`{3,}+(?!.*`)|~{3,}+)"
_REST = r"""[^\s"'`()\[\]<>|*,;#]*"""
_REFERENCE = (
    rf"(?P<plugin>\$\{{?CLAUDE_PLUGIN_ROOT\b\}}?{_REST})"
    r"|(?:(?P<root>\$\{?\w*SKILL_DIR\}?|\{baseDir\})/|(?<![\w./\\}$-]))"
    rf"(?P<path>(?:[\w.-]{{1,80}}/){{0,8}}?\.\./{_REST})"
)
# In a code block, nearly every other relative path is an example from the user's own project.
_SKILL_FILE = r"\.md$|/(?:scripts|references)/"
_TRAVERSAL_EXAMPLE = r"(?i)\.\./(?:etc|windows|proc)\b"


def is_markdown(path: str) -> bool:
    """Whether the path is a Markdown file's."""
    return path.lower().endswith((".md", ".markdown", ".mdx"))


def outside_references(path: str, text: str) -> Iterator[tuple[int, str]]:
    """The line and target of each in a skill's file. Relative paths are looked for only in Markdown."""
    if "../" not in text and "CLAUDE_PLUGIN_ROOT" not in text:
        return
    fence = ""
    for number, line in enumerate(text.split("\n"), 1):
        if (found := re.match(_FENCE, line)) and found[1].startswith(fence):
            fence = "" if fence else found[1]
        targets = (
            match[0].rstrip(".:!?")
            for match in re.finditer(_REFERENCE, line)
            if match["plugin"] or _leads_outside(match, path, in_code=bool(fence))
        )
        yield from ((number, target) for target in dict.fromkeys(targets))


def _leads_outside(match: re.Match[str], path: str, *, in_code: bool) -> bool:
    target = match["path"].rstrip(".:!?")
    start = "" if match["root"] else posixpath.dirname(path)
    if not posixpath.normpath(posixpath.join(start, target)).startswith("../"):
        return False
    if match["root"]:
        return True
    if not is_markdown(path) or not re.search(r"\w", target) or re.search(_TRAVERSAL_EXAMPLE, target):
        return False
    return not in_code or re.search(_SKILL_FILE, target) is not None
