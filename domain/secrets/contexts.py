"""Rules for secrets that only their surroundings give away."""

from __future__ import annotations

import re
from collections.abc import Iterator

from skilltrail.domain.secrets.assignments import ASSIGNMENT, FLAG, assigned_value, flag_value, value_at
from skilltrail.domain.secrets.labels import STEMS, Label, is_secret, label_of
from skilltrail.domain.secrets.rules import Locate, Rule, Span
from skilltrail.domain.secrets.values import compiled, is_random, is_wordy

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
    _at("|".join(STEMS), "password or token", ASSIGNMENT, assigned_value),
    _at(" --", "password or token", " " + FLAG, flag_value),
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
