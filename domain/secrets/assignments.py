"""Finds a value by the name before it: `TOKEN=v`, `"password": "v"`, `--api-key v`, `the password is v`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from skilltrail.domain.secrets.labels import Label, is_secret, label_of
from skilltrail.domain.secrets.rules import Span
from skilltrail.domain.secrets.values import compiled, is_random, is_wordy

_QUOTE = r"""(?:\\{0,15}+["'`]|&quot;|%22)"""
# What can join a name to its value.
_PAIR = rf"(?:,|\\n|\s){{1,40}}+(?:{_QUOTE})?[Vv]alue(?:{_QUOTE})?[ ]?[:=][ ]?"
_SETTING = r"</key>\s{0,40}+<string(?=>)|[ ]\w{1,20}=\"[^\"<>]{0,200}+\""  # A plist, or an XML attribute.
_SIGN = (
    r"(?::[ ]?(?:str|string|String))?[ \t]{0,40}+"  # A type may come between.
    r"(?::=|=>|[?]?=(?!=)|:(?![:/])|%3[AaDd])(?:\*\*(?= ))?"
    r"[ \t]{0,40}+(?:[|>][+-]?\r?\n[ ]{1,40}+)?"  # YAML may put the value on the next line,
    r"""(?:(?<=":)\s{1,40}+(?="))?"""  # and so may JSON.
)
_VERB = r"(?:[ ](?:for|of)(?:[ ][\w@.-]{1,40}){1,3}?)?(?:[ ](?:is|was|to):?|:)[ ]"
_GAP = (
    rf",[ ]?(?={_QUOTE})|[ ](?:\||--body|--value|\{{\s{{1,9}}default[ ]{{1,9}}=)[ ]"
    r"""|[ \t]{1,8}+(?=["'`\\]|\S{0,40}?[\d!@#$%^&*]|[A-Za-z]{16})"""
)
# Starts inside a name, and ends where the value (or its opening quote) starts.
ASSIGNMENT = (
    rf"(?P<name>[\w-]{{1,60}}+)(?:{_QUOTE}\]?|\*\*)?"
    rf"(?:{_PAIR}|(?P<sign>{_SIGN})|(?:{_SETTING})?(?P<tag>>)(?=[^<\s])|(?P<loose>{_VERB}|{_GAP}))"
)
FLAG = r"--(?P<name>[\w-]{2,60}+)[ ]++(?![-<>|&;\[(])"

_NAME_SO_FAR = r"[\w.-]{0,60}"
_OPENING = rf"[bfru@]?({_QUOTE})|[“‘]"  # noqa: RUF001
# An ampersand, semicolon or comma is part of an unquoted value unless the next field's name follows it.
_NEXT_FIELD = r"(?:[a-z]{1,2}|(?:[A-Za-z][a-z_]{2}|[A-Z_]{3}|X-)[\w .-]{0,30})="
_BARE = rf"""(?:[^\s"'`\\<&;,]|[&;,]++(?=[^\s"'`\\<])(?!{_NEXT_FIELD}))++"""
_CODE = r"[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*(?:[(\[]|(?P<end>!?$))"
_CALL_OR_FIELD = r"[a-z_]{3}[a-z\d_]*+(?:[A-Z][a-z]+\d*)*(?:[(\[]|(?:\.[a-z_]\w{0,19}+)+(?:$|[(\[]))"
_JARGON = r".*://|\d+-?[a-z]+$|1Password|(?i:base64|(?:aes|sha|utf)-?\d|argon2|pbkdf2)"
_LONGEST_QUOTED = 8192
_ENOUGH_TO_JUDGE = 80  # Judging more of each value would make `a=a=a=...` quadratic.


def assigned_value(match: re.Match[str]) -> Iterator[Span]:
    text, start = match.string, match.end()
    name = _whole_name(match)
    label = label_of(name)
    if not label and name.lower() == "key" and text.endswith(("?", "&"), 0, match.start()):
        label = Label.SUSPECT
    if not label:
        return
    if match["tag"]:
        end = text.find("</", start, start + 512)
        yield from _if_secret(text, (start, max(start, end)), label)
    elif match["loose"]:
        yield from _loose_value(text, start, name, label)
    elif bracket := compiled(rf"\[\s{{0,80}}+(?={_QUOTE})").match(text, start):
        yield from _listed_values(text, bracket.end(), label)
    elif span := _quoted(text, start) or _bare_literal(text, start, name, match["sign"] or ":"):
        yield from _if_secret(text, span, label)


def flag_value(match: re.Match[str]) -> Iterator[Span]:
    label = label_of(match["name"])
    if label and (span := value_at(match.string, match.end())):
        is_prose = match.string[span[0] : span[1]] in (
            "flag",
            "option",
            "to",
            "and",
            "or",
            "is",
            "for",
            "with",
        )
        if not is_prose:
            yield from _if_secret(match.string, span, label)


def value_at(text: str, start: int) -> Span | None:
    return _quoted(text, start) or _bare(text, start)


def _whole_name(match: re.Match[str]) -> str:
    before = match.string[max(0, match.start() - 60) : match.start()]
    head = compiled(_NAME_SO_FAR).findall(before[::-1])[0][::-1]
    escape = before[: len(before) - len(head)][-1:]
    name: str = head[{"\\": 1, "%": 2}.get(escape, 0) :] + match["name"]
    owner = name.lower() == "key" and compiled(
        r"(?i)\b(?:api|secret|access|private|licen[cs]e|the|my) $"
    ).search(before)
    return owner[0] + name if owner else name


def _if_secret(text: str, span: Span, label: Label) -> Iterator[Span]:
    start, end = span
    if is_secret(text[start:end], label):
        rest = compiled(_BARE).match(text, end) if end - start >= _ENOUGH_TO_JUDGE else None
        yield start, rest.end() if rest else end


def _quoted(text: str, start: int) -> Span | None:
    """The inside of a string that opens here, however many times it has been escaped."""
    opening = compiled(_OPENING).match(text, start)
    if not opening:
        return None
    if compiled(r"\s|\)[.,;)\s]|,\s").match(text, opening.end()):  # The quote closes: "Password: " + name
        return opening.end(), opening.end()
    closing = re.escape(opening[1]) if opening[1] else "[“”‘’]"  # noqa: RUF001
    inside = compiled(rf"(.{{0,{_LONGEST_QUOTED}}}?)(?<!\\){closing}").match(text, opening.end())
    return inside.span(1) if inside else _bare(text, opening.end())


def _bare(text: str, start: int) -> Span | None:
    match = compiled(_BARE).match(text, start, start + _ENOUGH_TO_JUDGE)
    if not match:
        return None
    if len(match[0]) == _ENOUGH_TO_JUDGE or match[0].endswith("..."):
        return match.span()
    value = match[0].rstrip(".:")
    for opener, closer in ("{}", "[]", "()"):
        if opener not in value:
            value = value.rstrip(closer)
    return start, start + len(value)


def _listed_values(text: str, start: int, label: Label) -> Iterator[Span]:
    while span := _quoted(text, start):
        yield from _if_secret(text, span, min(label, Label.SUSPECT))
        comma = compiled(rf"{_QUOTE},\s*").match(text, span[1])
        if not comma:
            return
        start = comma.end()


def _bare_literal(text: str, start: int, name: str, sign: str) -> Span | None:
    span = _bare(text, start)
    return span if span and _is_literal(text, span, name, sign) else None


def _is_literal(text: str, span: Span, name: str, sign: str) -> bool:
    """Whether an unquoted value is data, rather than code or the start of a sentence."""
    value, after = text[span[0] : span[1]], text[span[1] : span[1] + 2]
    if compiled(r"\[[\[^]|\[.-.").match(value) or (value.startswith(("{", "[", "(")) and is_wordy(value)):
        return False
    if not is_wordy(value) and not compiled(_CALL_OR_FIELD).match(value):
        return True
    code = compiled(_CODE).match(value)
    if code and (code["end"] is None or "." in value or "_" in value):
        return sign == "=" and name.isupper() and code["end"] is not None and "." not in value
    if compiled(r"[A-Za-z].*\d|\d.*[A-Za-z]").search(value[:64]):
        return True
    if sign == "=":
        return not after.startswith((",", ")"))
    ends_line = after[:1] in ("", "\n", "\r", '"', "\\")
    return ends_line and label_of(name) is Label.PASSWORD and not label_of(value)


def _loose_value(text: str, start: int, name: str, label: Label) -> Iterator[Span]:
    """With no sign between name and value, the value has to look the part."""
    quoted = _quoted(text, start)
    if not (span := quoted or _bare(text, start)):
        return
    value = text[span[0] : span[1]]
    if label is Label.PASSWORD:
        is_spelt_out = quoted and (name.startswith("--") or text.endswith(("PASSWORD ", " is "), 0, start))
        looks_the_part = is_spelt_out or _looks_like_a_password(value)
    else:
        is_code = compiled(r"[(\[{=]\D|\\").search(value)
        looks_the_part = label is Label.TOKEN and is_random(value) and value.isascii() and not is_code
    if looks_the_part:
        yield from _if_secret(text, span, label)


def _looks_like_a_password(value: str) -> bool:
    if not compiled(rf"(?!{_JARGON})(?=.*[A-Za-z])[!-~]{{6,}}$").match(value):
        return False
    return bool(compiled(r"\d|[!@#$%^&]\w").search(value)) or (len(value) >= 8 and not is_wordy(value))
