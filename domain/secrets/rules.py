"""What a rule is, and the rules for secrets that a name or their surroundings give away."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from skilltrail.domain.secrets.values import (
    STEMS,
    Label,
    compiled,
    is_placeholder,
    is_random,
    is_secret,
    is_wordy,
    label_of,
)

Span = tuple[int, int]
Locate = Callable[[re.Match[str]], Iterable[Span]]


def _secret_span(match: re.Match[str]) -> Span:
    return match.span("secret") if "secret" in match.re.groupindex else match.span()


def _unless_placeholder(match: re.Match[str]) -> Iterator[Span]:
    start, end = _secret_span(match)
    if not is_placeholder(match.string[start:end]):
        yield start, end


class Rule(NamedTuple):
    """One way to recognise a secret.

    The secret is the pattern's group named `secret`, or else its whole match. The pattern is tried only on
    text that holds one of the `triggers`, in any case; with none, it is tried on all text.
    """

    kind: str
    pattern: str
    triggers: tuple[str, ...] = ()
    certain: bool = False
    """A match is unmistakable, so a proposal that adds one is refused."""
    anchored: bool = False
    """Every match starts with a trigger, so the pattern need be tried only there."""
    locate: Locate = _unless_placeholder
    """Has the last word on a match: gives the secrets in it, if any."""

    def spans(self, text: str, trigger: str, haystack: str, start: int, end: int) -> Iterator[Span]:
        """The secrets in `text[start:end]`. `haystack` is the text in the trigger's case."""
        pattern = compiled(self.pattern)
        if not self.anchored:
            for found in pattern.finditer(text, start, end):
                yield from self.locate(found)
            return
        while (start := haystack.find(trigger, start, end)) >= 0:
            match = pattern.match(text, start, end)
            start += 1
            if match:
                start = max(start, match.end())
                for span in self.locate(match):
                    start = max(start, span[1])
                    yield span


_QUOTE = r"""(?:\\{0,15}+["'`]|&quot;|%22)"""
# What can join a name to its value.
_PAIR = rf"(?>,|\\n|\s){{1,40}}+(?:{_QUOTE})?[Vv]alue(?:{_QUOTE})?[ ]?[:=][ ]?"
_SETTING = r"</key>\s{0,40}+<string(?=>)|[ ]\w{1,20}=\"[^\"<>]{0,200}+\""  # A plist, or an XML attribute.
_SIGN = (
    r"(?::[ ]?(?:str|string|String))?[ \t]{0,40}+"  # A type may come between.
    r"(?::=|=>|[?]?=(?!=)|:(?![:/])|%3[AaDd])(?:\*\*(?= ))?"
    r"[ \t]{0,40}+(?:[|>][+-]?\r?\n[ ]{1,40}+)?"  # YAML may put the value on the next line,
    r"""(?:(?<=":)\s{1,40}+(?="))?"""  # and so may JSON.
)
_PROSE_AFTER_FLAG = ("flag", "option", "to", "and", "or", "is", "for", "with")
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
_BARE = rf"""(?>[^\s"'`\\<&;,]|[&;,]++(?=[^\s"'`\\<])(?!{_NEXT_FIELD}))++"""
_CODE = r"[A-Za-z_$][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*(?:[(\[]|(?P<end>!?$))"
_CALL_OR_FIELD = r"[a-z_]{3}[a-z\d_]*+(?:[A-Z][a-z]+\d*)*(?:[(\[]|(?:\.[a-z_]\w{0,19}+)+(?:$|[(\[]))"
_JARGON = r".*://|\d+-?[a-z]+$|1Password|(?i:base64|(?:aes|sha|utf)-?\d|argon2|pbkdf2)"
_LONGEST_QUOTED = 8192
_ENOUGH_TO_JUDGE = 80  # Judging more of each value would make `a=a=a=...` quadratic.


def _assigned_value(match: re.Match[str]) -> Iterator[Span]:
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


def _flag_value(match: re.Match[str]) -> Iterator[Span]:
    label = label_of(match["name"])
    span = label and value_at(match.string, match.end())
    if span and match.string[span[0] : span[1]] not in _PROSE_AFTER_FLAG:
        yield from _if_secret(match.string, span, label)


def value_at(text: str, start: int) -> Span | None:
    """Where the quoted or bare value at `start` lies."""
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


_KEY_HEADER = r"-----BEGIN[ A-Z\d]{0,30} PRIVATE KEY(?: BLOCK)?-----"
_KEY_FOOTER = r"-----END[ A-Z\d]{0,50}-----"
_IN_KEY = r"(?:[^-]|-(?!----))"
_BASE64 = r"[A-Za-z\d+/]"
_KEY_BREAK = r"""(?:\\++[nr]|[\s"',>#])"""
_WHOLE_KEY = rf"{_KEY_HEADER}(?=(?P<body>{_IN_KEY}{{0,16000}}?){_KEY_FOOTER})(?P=body){_KEY_FOOTER}"
_MORE_LINES = rf"(?:{_KEY_BREAK}{{1,40}}[A-Za-z\d+/=]{{16,}}+)*"
_CUT_KEY = rf"{_KEY_HEADER}{_IN_KEY}{{0,200}}?(?P<body>[A-Za-z\d+/=]{{24,}}+{_MORE_LINES})"
# Documentation shows one line of a key and then an ellipsis.
_REAL_KEY = (
    rf"{_KEY_HEADER}{_IN_KEY}{{0,200}}?"
    rf"(?P<body>[A-Za-z\d+/=]{{60,}}+(?!{_KEY_BREAK}{{0,40}}(?:\.\.\.|…)){_MORE_LINES})"
)
_URL_USER = r"""[^\s/:?#"'<>\\]"""


def _key_block(match: re.Match[str]) -> Iterator[Span]:
    if any(
        not is_wordy(run) and len(set(run)) > 3 for run in compiled(_BASE64 + "{8,}").findall(match["body"])
    ):
        yield match.span()


def _user_password(match: re.Match[str]) -> Iterator[Span]:
    user, password = match["user"], match["password"]
    if is_random(user) and (not password or password.startswith("x-oauth") or password in ("x", "X")):
        yield match.span("user")
    elif password and password not in ("pass", "pwd") and is_secret(password, Label.PASSWORD):
        yield match.span("password")


def _authorization(match: re.Match[str]) -> Iterator[Span]:
    value = match["secret"] if match["secret"].endswith("...") else match["secret"].rstrip(".")
    in_header = "authorization" in match.string[max(0, match.start() - 30) : match.start("secret")].lower()
    is_word = is_wordy(value) and not compiled(r"\d").search(value)
    is_bearer = match[0].lower().startswith("bearer")
    if (in_header or is_random(value)) and (is_bearer or not is_word) and is_secret(value, Label.TOKEN):
        yield match.start("secret"), match.start("secret") + len(value)


def cookie_values(text: str, start: int, end: int) -> Iterator[Span]:
    """The secrets among the cookies in `text[start:end]`."""
    for cookie in compiled(r"(?<![^\s;:\"'])([^\s=;:\"']++)=([^\s;]++)").finditer(text, start, end):
        label = label_of(cookie[1])
        if is_secret(cookie[2], Label.TOKEN if label or cookie[1].endswith("sid") else Label.SUSPECT):
            yield cookie.span(2)


def _next_value(match: re.Match[str]) -> Iterator[Span]:
    span = value_at(match.string, match.end())
    if span and is_secret(match.string[span[0] : span[1]], Label.PASSWORD):
        yield span


def _password(match: re.Match[str]) -> Iterator[Span]:
    if match["secret"] != "pass" and is_secret(match["secret"], Label.PASSWORD):
        yield match.span("secret")


def _random_value(match: re.Match[str]) -> Iterator[Span]:
    if is_secret(match["secret"], Label.SUSPECT):
        yield match.span("secret")


def _at(triggers: str, kind: str, pattern: str, locate: Locate) -> Rule:
    return Rule(kind, pattern, tuple(triggers.split("|")), anchored=True, locate=locate)


def _command(triggers: str, pattern: str, locate: Locate = _next_value) -> Rule:
    return _at(triggers, "password in a command", pattern, locate)


def _option(command: str, option: str) -> str:
    """The command, and its other arguments up to the option."""
    return rf"{command}(?=[ ])(?:[^\n|;&]|(?<=\\)\n){{0,300}}?[ ](?:{option})"


_USER_AND_PASSWORD = r"""\\?["']?(?P<user>[^\s:"']{1,256}+):(?P<password>[^\s"'\\]*+)"""

_COMMAND_RULES = (
    _command(
        "curl",
        _option("curl", r"-[a-zA-Z]{0,4}[uU][ ]?|--(?:proxy-)?user[ =]") + _USER_AND_PASSWORD,
        _user_password,
    ),
    _command("mysql|mariadb", _option(r"(?:mysql|mariadb)[a-z-]{0,10}", r"-p(?=\S)")),
    _command(
        "sshpass|login|mongo", _option(r"(?:sshpass|login|mongo[a-z]{0,7})(?![ ]-d)", r"-p[ ](?![\d:]+\b|-)")
    ),
    _command("ldap", _option("ldap[a-z]{3,8}", "-w[ ]")),
    _command("zip -P", "zip -P "),
    _command("htpasswd", r"htpasswd -[a-zA-Z]{0,4}b\w{0,4} \S{1,200} \S{1,80} "),
    _command("smbclient", _option("smbclient", r"-U[ ]?[^\s%]{1,80}%")),
    _command(
        "echo",
        r"""echo (?:-n )?["']?(?P<secret>[^\s"'|]{1,500}+)["']? ?"""
        r"\|[^\n|]{0,200}?(?:sudo -S|chpasswd|-stdin|--with-token)",
        _password,
    ),
    _command("http -a", "http -a " + _USER_AND_PASSWORD, _user_password),
    _command("sqlplus", r"sqlplus (?:-\w )?\w{1,30}/(?P<secret>[^\s@]++(?:@[^\s@]++(?=@))*)", _password),
    _command("securestring", r"""SecureString (?:-String )?(?=\\*["'])"""),
    _command("redis-cli", _option("redis-cli", "-a[ ]")),
    _command("sqlcmd", _option("sqlcmd", "-P[ ]")),
    _command(" pass:", r""" pass:(?P<secret>[^\s"'\\]++)""", _password),
)

CONTEXT_RULES = (
    Rule("private key", _REAL_KEY, ("-----BEGIN",), certain=True, anchored=True, locate=_key_block),
    _at("-----BEGIN", "private key", _WHOLE_KEY, _key_block),
    _at("-----BEGIN", "private key", _CUT_KEY, _key_block),
    Rule(
        "PuTTY private key",
        r"Private-Lines: \d+(?P<secret>(?:(?:\\++[nr]|\s){1,8}[A-Za-z\d+/=]{4,}+(?!-))+)",
        ("Private-Lines",),
        anchored=True,
    ),
    _at("|".join(STEMS), "password or token", ASSIGNMENT, _assigned_value),
    _at(" --", "password or token", " " + FLAG, _flag_value),
    _at(
        "://",
        "password in a URL",
        rf"""://(?P<user>{_URL_USER}{{0,256}})"""
        r"""(?::(?!\d{1,5}[/?#,])(?P<password>[^\s/"'<>\\]{0,256}))?@(?=[\w\[$<{])(?!sha256:)""",
        _user_password,
    ),
    _at(
        "%3A%2F%2F",
        "password in a URL",
        r"(?i)%3A%2F%2F[\w.-]{0,100}+%3A(?P<secret>(?:(?!%2F)[\w.%~!*-]){1,256}?)%40",
        _password,
    ),
    _at(
        "bearer|basic|token|authorization",
        "authorization header",
        r"""(?i:bearer|basic|token|authorization\\*["']?[:=][ ]?\\*["']?[a-z-]{2,20})(?:[ ]++|%20)"""
        r"(?P<secret>[\w.~+/:|%-]{6,}+=*+)",
        _authorization,
    ),
    _at(
        "cookie",
        "cookie",
        r"""(?i:cookie)\\*["']?(?::[ ]?|[ ](?=\\*["']))\\*["']?(?P<jar>[^\n"'\\]++)""",
        lambda match: cookie_values(match.string, *match.span("jar")),
    ),
    _at(
        "login",
        "password in .netrc",
        r"login (?<=[\w.]\slogin )\S{1,80}\s{1,9}password (?=\S+(?:\n|$))",
        _next_value,
    ),
    Rule("password in a URL", r"(?<=\w):(?P<secret>[^\s:/]{1,100}?)@tcp\(", ("@tcp(",), locate=_password),
    Rule(
        "AWS secret key",
        rf"AKIA[A-Z\d]{{16}}[\s\S]{{0,60}}?(?<![A-Za-z\d+/])(?P<secret>{_BASE64}{{40}})(?![A-Za-z\d+/=])",
        ("AKIA",),
        anchored=True,
    ),
    _at("login", "token in a command", r"login (?P<secret>[A-Za-z\d]{32,}+)(?!\S)", _random_value),
    _at("code=", "authorization code", r"(?<=[?&])code=(?P<secret>[\w.~%/=-]{20,}+)", _random_value),
    _at(
        "identified", "password in SQL", r"""(?i)identified (?:with \w{1,40} )?by (?=\\*["'])""", _next_value
    ),
    _at(
        "auth=(|auth(",
        "password in code",
        r"""(?i)auth=?\(\\*["'][^"'\n]{1,100}["'],[ ]?(?=\\*["'])""",
        _next_value,
    ),
    *_COMMAND_RULES,
)
