"""What a reviewer should notice in a change. Findings inform: they never block, and promise nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.evals.case_changes import case_changes
from skilltrail.domain.secrets.credentials import find_credentials
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.text.display import readable_text, visible
from skilltrail.domain.text.document import read_document, with_lf
from skilltrail.domain.text.fields import read_fields
from skilltrail.domain.text.lint import lint_format
from skilltrail.domain.text.references import is_markdown, outside_references
from skilltrail.domain.traits import CODEX_SETTINGS, FRONTMATTER_FLAG, implicit_invocation, is_true
from skilltrail.domain.tree import File, Files, find_document, is_document

# In the order shown: what was turned down before, displaces a skill, loses data or runs code comes first.
KINDS = (
    "suspended",
    "repeat",
    "channel",
    "move",
    "policy",
    "shadowing",
    "archived",
    "trigger",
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
    "eval-case",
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
    for path in sorted(old.keys() | new.keys()):
        if f"/{path.lower()}".endswith(f"/{CODEX_SETTINGS}"):
            found += _capped(_codex_settings(path, old.get(path, ""), new.get(path, "")))
    found += _capped(Finding("eval-case", *change) for change in case_changes(before, after))
    changed = {path: new[path] for path in sorted(after) if after[path] != before.get(path)}
    for path, text in changed.items():
        found += _code(path, before.get(path), after[path])
        found += _capped(_added_findings(path, old.get(path, ""), text))
    # SKILL.md apart, so that the links of a dozen licences cannot stand in front of its own.
    for in_document in (True, False):
        texts = {path: text for path, text in changed.items() if is_document(path) == in_document}
        found += _capped(_added_urls(old, texts))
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
    (old, _), (new, is_valid) = _read_codex_settings(old_text), _read_codex_settings(new_text)
    known = list(_servers(old))
    for server in _servers(new):
        if server not in known:
            what = " ".join(str(server[key]) for key in ("value", "command", "args", "url") if key in server)
            yield Finding("hooks", f"Declares an MCP server for Codex to start or call: {quoted(what)}", path)
    if not is_valid and new_text != old_text:
        yield Finding("hooks", "Is not plain YAML, so read it for MCP servers that it may declare.", path)
    # Only a plain no is sure to hold Codex back.
    was, now = (str(implicit_invocation(it)).lower() in ("false", "no", "off") for it in (old, new))
    if was and not now:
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
    (old, untidy), (new, problems) = _fields_and_problems(old_content), _fields_and_problems(content)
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
    if is_true(old.get(FRONTMATTER_FLAG)) and not is_true(new.get(FRONTMATTER_FLAG)):
        yield finding("tools", FRONTMATTER_FLAG, _LIFTS_PEOPLE_ONLY)
    for problem in problems:
        if problem not in untidy and not re.search(_NAMES_DESCRIPTION, problem):
            yield Finding("frontmatter", quoted(problem, 200), path)
    known = _description_problems(old_content) if old_content else []
    for problem in _description_problems(content):
        if problem not in known:
            yield finding("description", "description", problem)


def _fields_and_problems(content: bytes) -> tuple[dict[str, Any], tuple[str, ...]]:
    """A problem is where the frontmatter was read leniently, so that another tool may read it otherwise."""
    try:
        document = read_document(content, _ANY_NAME)
    except InvalidInputError as error:
        return {}, (str(error),)
    return document.fields, document.warnings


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
    fields, _ = _fields_and_problems(content)
    if re.search(r"</?[A-Za-z][^<>]*>", str(fields.get("description", ""))):
        problems.append("Strict hosts refuse a tag in angle brackets in the description; reword it.")
    return problems


_LOAD_COMMAND = r"(?<!\S)!`([^`]+)`|```!([^`]*(?:`(?!``)[^`]*)*)"
# A line of equals signs alone may be a heading's underline.
_CONFLICT_MARKER = r"(?m)^(?:<{7}|>{7}|\|{7})(?: .*)?$"
_URL = r"""(?i)(?:https?|ftp|wss?)://(?P<site>[^\s/?#<>"'`\\)|]*)[^\s<>"'`\\)|]*"""
# Names reserved for examples, this machine, and the hosts of XML and JSON vocabularies.
_HARMLESS_HOST = (
    r"(?:.*\.)?(?:example\.(?:com|org|net)|example|test|invalid|localhost)|127\.0\.0\.1|0\.0\.0\.0"
    r"|www\.w3\.org|(?:json-)?schema\.org|schemas\.openxmlformats\.org"
)
_CODE_OR_COMMENT = (
    r"(?ms)^(?P<nested>[ ]{4}|\t)?[ \t]*+(?P<fence>`{3,}+(?![^\n`]*`)|~{3,}+)"
    r".*?(?:^[ \t]*+(?P=fence)[`~]*+[ \t]*+$|\Z|(?(nested)^(?=\S)|(?!)))"  # A nested one ends with its list.
    r"|(?<![`\\])(?P<ticks>`{1,2}+)[^\n]{0,500}?(?<!`)(?P=ticks)(?!`)"
    r"|<!--(?P<html>.*?)(?:-->|\Z)"
    r"|^\[(?://|comment|_)?\]:[ ]*+(?:#|<>)[ ]++(?P<link>[^\n]+)"
)
_PRAGMA = r"(?:markdownlint-(?:dis|en)able[a-z-]{0,10}(?: MD\d+)*|prettier-ignore(?:-start|-end)?)?"
_INVISIBLE = (
    r"[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u2028-\u202e"
    r"\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e0fff]+"
)
_JOINERS = ("\u200c", "\u200d", "\ufe0f\u200d")
_DIRECTION_MARKS = ("\u200e", "\u200f", "\u061c")
_FLAG_TAGS = r"\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f"  # England, Scotland, Wales


class _TextFinding(NamedTuple):
    """A finding within one file's text."""

    kind: str
    line: int
    identity: str
    """What makes it the same finding in another revision. It may hold a secret, so it is never shown."""
    message: str


def _added_findings(path: str, old: str, new: str) -> Iterator[Finding]:
    """The findings of the new text that the old one lacks. Moving one about does not make it new."""
    finders: list[Callable[[str], Iterator[_TextFinding]]] = [
        _credentials,
        _invisible_characters,
        _conflict_markers,
        partial(_outside_references, path),
    ]
    if is_document(path):
        finders.append(_load_commands)
    if is_markdown(path):
        finders.append(_comments)
    for find in finders:
        known = Counter(finding.identity for finding in find(old))
        for finding in find(new):
            known[finding.identity] -= 1
            if known[finding.identity] < 0:
                yield Finding(finding.kind, finding.message, path, finding.line)


def _added_urls(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Finding]:
    """One finding for each host, with its path: a skill that links to a site often does so ten times."""
    by_host: dict[str, dict[str, tuple[str, int]]] = {}
    for path, text in sorted(new.items()):
        known = {url for _, _, url in _urls(old.get(path, ""))}
        for line, host, url in _urls(text):
            if url not in known:
                by_host.setdefault(host, {}).setdefault(url, (path, line))
    for host, urls in by_host.items():
        url, (path, line) = next(iter(urls.items()))
        what = "a URL" if len(urls) == 1 else f"{len(urls):,} URLs"
        files = len({path for path, _ in urls.values()})
        where = f", in {files:,} files" if files > 1 else ""
        yield Finding("url", f"Adds {what} on {quoted(host)}{where}: {quoted(url)}", path, line)


def quoted(text: str, longest: int = 100) -> str:
    """A skill's own words, made fit for a message: one short line, with no secret and nothing hidden."""
    line = visible(" ".join(redact_text(text).split()))
    return line if len(line) <= longest else line[: longest - 1] + "…"


def _numbered(pattern: str, text: str) -> Iterable[tuple[int, re.Match[str]]]:
    line, counted = 1, 0
    for match in re.finditer(pattern, text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        yield line, match


def _credentials(text: str) -> Iterator[_TextFinding]:
    lines = text.split("\n")
    for line, kind, certain in dict.fromkeys(find_credentials(text)):
        identity = lines[line - 1].strip()
        if "private key" in kind:  # Its first line is the same for every key.
            identity += "".join(lines[line : line + 3])
        message = f"Adds {'a' if certain else 'what looks like a'} credential ({kind})."
        yield _TextFinding("credential", line, identity, message)


def _load_commands(text: str) -> Iterator[_TextFinding]:
    for line, match in _numbered(_LOAD_COMMAND, text):
        command = (match[1] or match[2]).strip()
        message = f"Runs a command when the skill loads: {quoted(command)}"
        yield _TextFinding("load-command", line, command, message)


def _conflict_markers(text: str) -> Iterator[_TextFinding]:
    for line, match in _numbered(_CONFLICT_MARKER, text):
        message = f"Adds the marker of a merge conflict: {quoted(match[0])}"
        yield _TextFinding("conflict", line, match[0], message)


def _outside_references(path: str, text: str) -> Iterator[_TextFinding]:
    for line, target in outside_references(path, text):
        message = f"Refers to a file outside the skill, which is not reviewed or delivered: {quoted(target)}"
        yield _TextFinding("reference", line, target, message)


def _comments(text: str) -> Iterator[_TextFinding]:
    if "<!--" not in text and "]:" not in text:
        return
    for line, match in _numbered(_CODE_OR_COMMENT, text):
        words = " ".join((match["html"] or match["link"] or "").split())
        if not re.fullmatch(_PRAGMA, words):
            message = f"Adds a comment that agents read and rendered pages hide: {quoted(words)}"
            yield _TextFinding("html-comment", line, words, message)


def _invisible_characters(text: str) -> Iterator[_TextFinding]:
    for line, match in _numbered(_INVISIBLE, text):
        run, start, end = match[0], match.start(), match.end()
        before, after = text[start - 1 : start], text[end : end + 1]
        if not _is_ordinary_writing(before, run, after):
            name = f"U+{ord(run[0]):04X} {unicodedata.name(run[0], 'CONTROL')}"
            what = "a character that hides" if len(run) == 1 else f"{len(run):,} characters that hide"
            message = f"Adds {what} or may reorder text ({name})."
            yield _TextFinding("invisible", line, before + run + after, message)


def _is_ordinary_writing(before: str, run: str, after: str) -> bool:
    """Emoji, and scripts such as Persian and Hindi, are spelt with characters that have no shape."""
    if run in ("\ufe0e", "\ufe0f"):
        return not before.isascii() or after == "\u20e3"
    if run in _JOINERS:
        return before > "\u05ff" and not (after.isascii() and after.isalnum())
    if run in _DIRECTION_MARKS:
        return any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in before + after)
    return before == "\U0001f3f4" and re.fullmatch(_FLAG_TAGS, run) is not None


def _urls(text: str) -> Iterator[tuple[int, str, str]]:
    if "://" not in text:
        return
    for line, match in _numbered(_URL, text):
        host = match["site"].rpartition("@")[2].partition(":")[0].rstrip(".,;!*]}").lower()
        is_address = "." in host or host.startswith("[") or host[:1].isdigit()
        if is_address and not re.fullmatch(_HARMLESS_HOST, host):
            yield line, host, match[0].rstrip(".,;:!?*]")


def _read_codex_settings(text: str) -> tuple[Mapping[str, object], bool]:
    """The values, and whether the YAML is valid. If it is not, another reader may find more in it."""
    try:
        values, warnings = read_fields(with_lf(text))
    except InvalidInputError:
        return {}, False
    return values, not warnings


def _servers(value: object, above: str = "") -> Iterator[dict[str, object]]:
    if isinstance(value, list):
        for item in value:
            yield from _servers(item, above)
    elif isinstance(value, dict):
        if (
            "command" in value
            or str(value.get("type")).lower() == "mcp"
            or ("mcp" in above and "url" in value)
        ):
            yield value
        else:
            for key, item in value.items():
                yield from _servers(item, f"{above}.{key.lower()}")
