"""Tells what a value looks like, and how strongly the name before it says that it is a secret."""

import re
from enum import IntEnum
from functools import cache, lru_cache

REDACTED = "[REDACTED]"

_WORD = r"(?:[a-z]++|[A-Z]++|(?:[a-z]++|[A-Z]{2,3})?(?:[A-Z][a-z]{2,}+)+)\d{0,4}+|\d{1,8}+[a-z]?"
_PLACEHOLDER = (
    r"^(?:\$[{(]|\$[A-Z_][A-Z\d_]*$|\$[a-z_]+$|\$env:|\$\d$|[%#]\{|%\(|%s$|%\w+%$|\{\{|\{[\w.\[\]'\"]*\}|<[^>]*>|__\w+__$)"
    r"|^\[[\w -]*\]$|\[REDACTED\]|\$\{|\{\{|\.\.\.|…|\*\*\*|•••|^[\W_]*$|^(?:op|vault|env|file|arn):"
    r"|(?i:x{6}|(?<![a-z\d])x{3,}(?![a-z\d]))"
)
_HINT = (
    r"(?i)(?<![a-z])(?:your|here|placeholder|redacted|masked|insert|replace|paste|enter|todo|tbd)(?![a-z])"
    r"|^your|change[-_]?(?:me|this)"
)
_EXAMPLE = (
    r"(?i:example|sample|dummy|placeholder|notareal|abcdefg|abc123|deadbeef|a1b2c3|your[-_]?(?:api|key|token|secret))"
    r"|1234567|SflKxwRJSMeKKF2Q|4eC39HqLyjWDarjt|(.)\1{7}|(..{1,7}?)\2{4}"
)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiles on first use, so that a process pays only for the rules that its text calls for."""
    return re.compile(pattern)


def is_wordy(value: str) -> bool:
    """True of slugs, paths and identifiers: nothing but words and short numbers."""
    words = compiled(r"[A-Za-z\d]+").findall(value)
    if len(words) == 1 and (value.islower() or value.isupper()) and len(value) >= 16:
        return False
    return all(map(compiled(_WORD).fullmatch, words))


def is_placeholder(value: str) -> bool:
    """True of what stands in for a secret: `$TOKEN`, `<key>`, `sk-...`, `your-key-here`."""
    if compiled(_PLACEHOLDER).search(value):
        return True
    return is_wordy(value) and compiled(_HINT).search(value) is not None


def is_random(value: str) -> bool:
    """True of a long value that is not made of words."""
    return len(value) >= 16 and " " not in value and not is_wordy(value) and not _is_one_word(value)


def _is_one_word(value: str) -> bool:
    return len(value) <= 20 and value.isalpha() and value.islower()


def is_stock_phrase(value: str) -> bool:
    """True of tutorials' passwords, such as `postgres` and `admin123`: redacted, but not worth a warning."""
    return compiled(r"[a-z]{1,18}(?:[_-][a-z]+){0,3}-?(?:123)?").fullmatch(value) is not None


def is_example(value: str) -> bool:
    """True of what has a secret's shape but was typed by someone writing documentation."""
    return compiled(_EXAMPLE).search(value) is not None


class Label(IntEnum):
    """How strongly a name says that its value is a secret."""

    PLAIN = 0
    SUSPECT = 1  # `stripe_key`, `auth`: secret if the value looks random.
    TOKEN = 2  # `api_key`, `token`: secret unless the value is short or a phrase.
    PASSWORD = 3  # Any value is secret.


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Every name that can be secret holds one of these.
STEMS = sorted(_words("pass pw secret token key auth cred cookie sess sig _pat jwt bearer psk mnemonic"))

_LONGEST_NAME = 100
_PASSWORDS = ("password", "passwd", "passphrase", "passcode", "pwd", "mnemonic", "requirepass", "storepass")
_SHORT_PASSWORDS = _words("pass pw psk sshpass keypass")
_SUSPECTS = _words(
    "auth authorization authentication cred credential cookie session sessionid sessid jsessionid phpsessid "
    "sig signature pat jwt bearer"
)
_SECRET_KEYS = _words(
    "api secret private access account auth master admin signing encryption license licence subscription app "
    "application client consumer service shared hmac jwt session role functions"
)
_PLAIN_KEYS = _words(
    "cache sort idempotency public pub publishable partition primary foreign row range hash object s3 file "
    "dedup dedupe lookup group index issue project routing shard unique lock site host item entity "
    "message content record storage blob trace request gpg kms node event job task"
)
_PLAIN_TOKENS = _words(
    "page next prev previous continuation pagination cursor sync resume idempotency cancellation design "
    "eos bos pad unk sep cls mask key stop start end special max min input output total num prompt completion"
)
_PLAIN_SUSPECTS = _words("commit function method type thought email tx transaction")
_QUESTIONS = _words("has is use require requires show hide allow enable no ask forgot")
_FORMS = _words("value val string str text plain raw b64 base64 hex data confirm confirmation")
_ABOUT = _words(
    "id name file filename path dir url uri endpoint type kind method env var arn ref hash digest sha "
    "fingerprint checksum count length len size limit expiry expires at ttl version prefix header field "
    "address addr mint contract uuid guid label policy provider mode format algorithm alg stdin"
)


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label:
    """The label of a field's, variable's, header's or flag's name."""
    if len(name) > _LONGEST_NAME or not any(stem in name.lower() for stem in STEMS):
        return Label.PLAIN
    words = [
        _singular(word.lower()) for word in compiled(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*").findall(name)
    ]
    while words and words[-1] in _FORMS:
        words.pop()
    if not words or words[0] in _QUESTIONS or name in ("PWD", "OLDPWD", "PASS"):
        return Label.PLAIN
    labels = [
        _label(word.rstrip("0123456789"), before) for before, word in zip(["", *words], words, strict=False)
    ]
    if name.lower().endswith("tokens"):  # Mostly a count, or the pieces of a text.
        return min(labels[-1], Label.SUSPECT)
    if labels[-1] or words[-1] in _ABOUT:
        return Label.SUSPECT if words[-2:] == ["secret", "id"] else labels[-1]
    return Label.SUSPECT if max(labels) >= Label.TOKEN else Label.PLAIN


def _singular(word: str) -> str:
    return word if word.endswith("ss") else word.removesuffix("s")


def _label(word: str, before: str) -> Label:
    if word.endswith(_PASSWORDS):
        return Label.PASSWORD
    if word in _SHORT_PASSWORDS:
        return Label.TOKEN
    if word.endswith("secret"):
        return Label.TOKEN
    if word.endswith("token"):
        return Label.PLAIN if (word.removesuffix("token") or before) in _PLAIN_TOKENS else Label.TOKEN
    if word.endswith("key"):
        owner = word.removesuffix("key") or before
        if owner in _SECRET_KEYS:
            return Label.TOKEN
        return Label.SUSPECT if word == "key" and owner and owner not in _PLAIN_KEYS else Label.PLAIN
    return Label.SUSPECT if word in _SUSPECTS and before not in _PLAIN_SUSPECTS else Label.PLAIN


_NOT_VALUES = _words(
    "true false null none nil undefined yes no on off str string int bytes bool boolean text any object "
    "required optional empty unset hidden secretstr varchar n/a bearer basic value"
)
# A value that only points at a secret: `api-key`, `the user's password`, `DB_PASSWORD`, `/run/secrets/db`.
_MENTION = (
    r"(?i:^(?:api|access|auth)?[_-]?(?:password|token|key)$|(?: |^)(?:password|token|key)s?\W* | password$)"
    r"|^[A-Z]+(?:_[A-Z\d]+)+$|^(?:~|\.{0,2})/|^https?://"
    r"|^(?:os\.environ|process\.env)\b"
)


def is_secret(value: str, label: Label) -> bool:
    """Whether a literal value that stands under such a name is a secret."""
    if not label or value.lower() in _NOT_VALUES or is_placeholder(value):
        return False
    if label is Label.SUSPECT:
        return is_random(value) and "://" not in value and not compiled(r"\d{4}-\d\d-\d\dT").match(value)
    if compiled(_MENTION).search(value) and is_wordy(value):
        return False
    return label is Label.PASSWORD or (len(value) >= 6 and " " not in value and value.isascii())
