"""The places in one file's text that a reviewer should look at."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.secrets.credentials import find_credentials
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.text.document import with_lf
from skilltrail.domain.text.fields import read_fields
from skilltrail.domain.text.references import is_markdown, outside_references
from skilltrail.domain.text.showing import visible
from skilltrail.domain.tree import is_document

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


class TextFinding(NamedTuple):
    """A finding within one file's text."""

    kind: str
    line: int
    identity: str
    """What makes it the same finding in another revision. It may hold a secret, so it is never shown."""
    message: str


def added_findings(path: str, old: str, new: str) -> Iterator[TextFinding]:
    """The findings of the new text that the old one lacks. Moving one about does not make it new."""
    finders: list[Callable[[str], Iterator[TextFinding]]] = [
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
                yield finding


def added_urls(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, TextFinding]]:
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
        yield path, TextFinding("url", line, host, f"Adds {what} on {quoted(host)}{where}: {quoted(url)}")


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


def _credentials(text: str) -> Iterator[TextFinding]:
    lines = text.split("\n")
    for line, kind, certain in dict.fromkeys(find_credentials(text)):
        identity = lines[line - 1].strip()
        if "private key" in kind:  # Its first line is the same for every key.
            identity += "".join(lines[line : line + 3])
        message = f"Adds {'a' if certain else 'what looks like a'} credential ({kind})."
        yield TextFinding("credential", line, identity, message)


def _load_commands(text: str) -> Iterator[TextFinding]:
    for line, match in _numbered(_LOAD_COMMAND, text):
        command = (match[1] or match[2]).strip()
        yield TextFinding(
            "load-command", line, command, f"Runs a command when the skill loads: {quoted(command)}"
        )


def _conflict_markers(text: str) -> Iterator[TextFinding]:
    for line, match in _numbered(_CONFLICT_MARKER, text):
        yield TextFinding(
            "conflict", line, match[0], f"Adds the marker of a merge conflict: {quoted(match[0])}"
        )


def _outside_references(path: str, text: str) -> Iterator[TextFinding]:
    for line, target in outside_references(path, text):
        message = f"Refers to a file outside the skill, which is not reviewed or delivered: {quoted(target)}"
        yield TextFinding("reference", line, target, message)


def _comments(text: str) -> Iterator[TextFinding]:
    if "<!--" not in text and "]:" not in text:
        return
    for line, match in _numbered(_CODE_OR_COMMENT, text):
        words = " ".join((match["html"] or match["link"] or "").split())
        if not re.fullmatch(_PRAGMA, words):
            message = f"Adds a comment that agents read and rendered pages hide: {quoted(words)}"
            yield TextFinding("html-comment", line, words, message)


def _invisible_characters(text: str) -> Iterator[TextFinding]:
    for line, match in _numbered(_INVISIBLE, text):
        run, start, end = match[0], match.start(), match.end()
        before, after = text[start - 1 : start], text[end : end + 1]
        if not _is_ordinary_writing(before, run, after):
            name = f"U+{ord(run[0]):04X} {unicodedata.name(run[0], 'CONTROL')}"
            what = "a character that hides" if len(run) == 1 else f"{len(run):,} characters that hide"
            yield TextFinding(
                "invisible", line, before + run + after, f"Adds {what} or may reorder text ({name})."
            )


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


class CodexSettings(NamedTuple):
    """What a skill's `agents/openai.yaml` asks of Codex."""

    # The fields of each MCP server.
    servers: list[dict[str, object]]
    people_only: bool
    # False if the YAML is not valid, so that another reader may find more in it.
    is_certain: bool


def is_codex_settings(path: str) -> bool:
    """Whether Codex reads its settings from this path."""
    return f"/{path.lower()}".endswith("/agents/openai.yaml")


def read_codex_settings(text: str) -> CodexSettings:
    """The settings in a file, as far as they can be read."""
    try:
        values, warnings = read_fields(with_lf(text))
    except InvalidInputError:
        return CodexSettings([], people_only=False, is_certain=False)
    policy = values.get("policy")
    implicit = policy.get("allow_implicit_invocation") if isinstance(policy, dict) else None
    return CodexSettings(
        list(_servers(values)), str(implicit).lower() in ("false", "no", "off"), not warnings
    )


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
