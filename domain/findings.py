"""What a reviewer should notice in a change. Findings inform: they never block, and promise nothing."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import read_document, with_lf
from skilltrail.domain.text.inspection import (
    added_findings,
    added_urls,
    is_codex_settings,
    quoted,
    read_codex_settings,
)
from skilltrail.domain.text.lint import lint_format
from skilltrail.domain.text.showing import readable_text
from skilltrail.domain.traits import is_true
from skilltrail.domain.tree import File, Files, find_document, is_document

# In the order shown: what displaces a skill, loses data or runs code comes first.
KINDS = (
    "shadowing",
    "archived",
    "delete",
    "credential",
    "hooks",
    "load-command",
    "tools",
    "executable",
    "invisible",
    "html-comment",
    "conflict",
    "removal",
    "reference",
    "url",
    "duplicate",
    "frontmatter",
    "description",
)

_MOST_OF_A_KIND = 10
_SCRIPT = r"\.(?:sh|bash|zsh|fish|ps1|bat|cmd|py|js|mjs|cjs|rb|pl)\Z"
_PROGRAMS = (b"#!", b"\x7fELF", b"MZ\x90", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_PLUGIN_FILES = (".claude-plugin/plugin.json", "hooks/hooks.json", ".mcp.json")
_LIFTS_PEOPLE_ONLY = "Lets a model start a skill that only people could."
_NAMES_DESCRIPTION = r"(?<![\w-])description(?![\w-])"
_ANY_NAME = "skill"
_NEAR_DUPLICATE = 0.6


class Finding(NamedTuple):
    """One thing for a reviewer to notice. `kind` is one of KINDS."""

    kind: str
    message: str
    path: str | None = None
    line: int | None = None


def findings(
    before: Files, after: Files, *, permanent: bool = False, duplicate_of: str | None = None
) -> list[Finding]:
    """The findings for what a change adds. `before` is empty for a new skill, `after` for a removed one."""
    if not after:
        message = "Deletes the skill for good; archiving it would let it be restored."
        return [Finding("delete", message)] if permanent else []
    old, new = _texts(before), _texts(after)
    found = [*_removals(old, new), *_frontmatter(before, after)]
    for path in filter(is_codex_settings, sorted(old.keys() | new.keys())):
        found += _capped(_codex_settings(path, old.get(path, ""), new.get(path, "")))
    changed = {path: new[path] for path in sorted(after) if after[path] != before.get(path)}
    for path, text in changed.items():
        found += _code(path, before.get(path), after[path])
        places = added_findings(path, old.get(path, ""), text)
        found += _capped(Finding(place.kind, place.message, path, place.line) for place in places)
    # SKILL.md apart, so that the links of a dozen licences cannot stand in front of its own.
    for in_document in (True, False):
        urls = added_urls(
            old, {path: text for path, text in changed.items() if is_document(path) == in_document}
        )
        found += _capped(Finding(place.kind, place.message, path, place.line) for path, place in urls)
    if duplicate_of:
        found.append(Finding("duplicate", f"Nearly duplicates the skill {quoted(duplicate_of)}."))
    return sorted(found, key=lambda finding: KINDS.index(finding.kind))


def is_near_duplicate(a: str, b: str) -> bool:
    """Whether two SKILL.md texts share most of their phrases, whatever their names and layout."""
    first, second = _phrases(a), _phrases(b)
    return len(first & second) > _NEAR_DUPLICATE * len(first | second)


def _phrases(text: str) -> set[tuple[str, str, str]]:
    document = text.encode(errors="replace")
    try:
        read = read_document(document, _ANY_NAME)
    except InvalidInputError:
        prose = text
    else:
        prose = f"{read.description} {read.body}"
    words = re.findall(r"[^\W\u2e80-\u9fff]+|\w", prose.lower())  # Chinese and Japanese go by character.
    return set(zip(["", *words], words, [*words[1:], ""], strict=False))


def _texts(files: Files) -> dict[str, str]:
    return {path: (readable_text(file.content) or "").replace("\r\n", "\n") for path, file in files.items()}


def _capped(found: Iterable[Finding]) -> Iterator[Finding]:
    """Keeps a file with hundreds of findings of one kind from burying the rest."""
    by_kind: dict[str, list[Finding]] = {}
    for finding in dict.fromkeys(found):
        by_kind.setdefault(finding.kind, []).append(finding)
    for alike in by_kind.values():
        yield from alike[:_MOST_OF_A_KIND]
        if rest := alike[_MOST_OF_A_KIND:]:
            yield rest[0]._replace(message=f"Adds {len(rest):,} more of this kind, from here on.")


def _code(path: str, old: File | None, new: File) -> Iterator[Finding]:
    verb = "Changes" if old else "Adds"
    if path.lower() in _PLUGIN_FILES:
        yield Finding("hooks", f"{verb} a plugin file, which can start hooks and servers.", path)
    if old and new.executable and not old.executable:
        yield Finding("executable", "Makes the file executable.", path)
    elif old and old.content == new.content:
        return
    elif new.executable:
        yield Finding("executable", f"{verb} an executable file.", path)
    elif re.search(_SCRIPT, path.lower()) or new.content.startswith(_PROGRAMS):
        yield Finding("executable", f"{verb} a program that an agent may run.", path)


def _codex_settings(path: str, old_text: str, new_text: str) -> Iterator[Finding]:
    old, new = read_codex_settings(old_text), read_codex_settings(new_text)
    for server in new.servers:
        if server not in old.servers:
            what = " ".join(str(server[key]) for key in ("value", "command", "args", "url") if key in server)
            yield Finding("hooks", f"Declares an MCP server for Codex to start or call: {quoted(what)}", path)
    if not new.is_certain and new_text != old_text:
        yield Finding("hooks", "Is not plain YAML, so read it for MCP servers that it may declare.", path)
    if old.people_only and not new.people_only:
        yield Finding("tools", _LIFTS_PEOPLE_ONLY, path)


def _removals(old: dict[str, str], new: dict[str, str]) -> Iterator[Finding]:
    """Counts the words that leave the skill, so that rewrapping or moving text is no removal."""
    if not old:
        return
    gone = Counter(" ".join(old.values()).split()) - Counter(" ".join(new.values()).split())
    for path, text in sorted(old.items()):
        if text == new.get(path):
            continue
        words = Counter(text.split())
        size, lost = _letters(words), _letters(words & gone)
        lines, lines_left = len(text.splitlines()), len(new.get(path, "").splitlines())
        if lost >= 1500 or (lost >= 150 and (lost >= size / 2 or lines - lines_left >= 50)):
            message = f"Removes {100 * lost // size}% of the text; {lines:,} lines become {lines_left:,}."
            yield Finding("removal", message, path)


def _letters(words: Counter[str]) -> int:
    return sum(len(word) * count for word, count in words.items())


def _frontmatter(before: Files, after: Files) -> Iterator[Finding]:
    path = find_document(after)
    if path is None:
        return
    old_path = find_document(before)
    old_content, content = before[old_path].content if old_path else b"", after[path].content
    if old_content == content:
        return
    old, new = _fields(old_content), _fields(content)
    text = with_lf(readable_text(content) or "")

    def finding(kind: str, field: str, message: str) -> Finding:
        key = re.search(rf"""(?m)^["']?{field}["']?[ \t]*:""", text)
        return Finding(kind, message, path, text.count("\n", 0, key.start()) + 1 if key else None)

    if new.get("hooks") and new["hooks"] != old.get("hooks"):
        verb = "Changes" if old.get("hooks") else "Adds"
        yield finding("hooks", "hooks", f"{verb} hooks, which run commands without asking.")
    if tools := _beyond(new.get("allowed-tools"), old.get("allowed-tools")):
        yield finding("tools", "allowed-tools", f"Lets an agent use, without asking: {tools}")
    if tools := _beyond(old.get("disallowed-tools"), new.get("disallowed-tools")):
        yield finding("tools", "disallowed-tools", f"No longer forbids: {tools}")
    if _is_for_people_only(old) and not _is_for_people_only(new):
        yield finding("tools", "disable-model-invocation", _LIFTS_PEOPLE_ONLY)
    untidy = _yaml_problems(old_content)
    for problem in _yaml_problems(content):
        if problem not in untidy and not re.search(_NAMES_DESCRIPTION, problem):
            yield Finding("frontmatter", quoted(problem, 200), path)
    known = _description_problems(old_content) if old_content else []
    for problem in _description_problems(content):
        if problem not in known:
            yield finding("description", "description", problem)


def _fields(content: bytes) -> dict[str, Any]:
    try:
        return read_document(content, _ANY_NAME).fields
    except InvalidInputError:
        return {}


def _is_for_people_only(fields: dict[str, Any]) -> bool:
    return is_true(fields.get("disable-model-invocation"))


def _yaml_problems(content: bytes) -> tuple[str, ...]:
    """Where the frontmatter had to be read leniently, so that another tool may read it otherwise."""
    try:
        return read_document(content, _ANY_NAME).warnings
    except InvalidInputError as error:
        return (str(error),)


def _beyond(tools: object, limits: object) -> str:
    """The tools in one field that those in another do not already cover, as text for a message."""
    known = set(_tools(limits))
    starts = tuple(start for limit in known for start in _covered_starts(limit))
    extra = [tool for tool in _tools(tools) if tool not in known and not tool.startswith(starts)]
    return ", ".join(map(quoted, extra[:20])) + (f" and {len(extra) - 20:,} more" if extra[20:] else "")


def _tools(field: object) -> list[str]:
    text = " ".join(map(str, field)) if isinstance(field, list) else str(field or "")
    return list(dict.fromkeys(re.findall(r"""[^\s,()\[\]"']+(?:\([^)]*\)?)?""", text)))


def _covered_starts(limit: str) -> list[str]:
    """`Bash` covers `Bash(git:*)`, which covers `Bash(git status)` but not `Bash(gitk)`."""
    if limit.endswith((":*)", " *)")):
        return [limit[:-3] + follower for follower in " :)"]
    return [limit.removesuffix("(*)") + "("]


def _description_problems(content: bytes) -> list[str]:
    messages = (problem.message for problem in lint_format(content, _ANY_NAME))
    problems = [quoted(text, 200) for text in messages if re.search(_NAMES_DESCRIPTION, text)]
    if re.search(r"</?[A-Za-z][^<>]*>", str(_fields(content).get("description", ""))):
        problems.append("Strict hosts refuse a tag in angle brackets in the description; reword it.")
    return problems
