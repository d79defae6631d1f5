"""What a skill may be called."""

import re
import unicodedata
from hashlib import sha256

from skilltrail.domain.errors import InvalidInputError

MAX_NAME_LENGTH = 64
_HASH_LENGTH = 8
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")


def is_name(name: object) -> bool:
    """Whether a skill may have this name."""
    if not isinstance(name, str) or len(name) > MAX_NAME_LENGTH:
        return False
    return _NAME.fullmatch(name) is not None and ".." not in name


def skill_name_for(text: str) -> str:
    """The name for a skill that its author calls `text`, in any script. A valid name is its own.

    `My Skill` becomes `my-skill`. Where ASCII loses more than case and spacing, a hash keeps names apart:
    `daily-新闻` and `daily-天气` each become `daily-` and eight digits of their own.
    """
    if is_name(text):
        return text
    spelling = unicodedata.normalize("NFC", text.strip().lower())
    letters = unicodedata.normalize("NFKD", spelling).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall("[a-z0-9]+", letters))
    if is_name(slug) and re.fullmatch(r"[a-z0-9 ._-]+", spelling):
        return slug
    digest = sha256(spelling.encode(errors="surrogatepass")).hexdigest()[:_HASH_LENGTH]
    return f"{slug[: MAX_NAME_LENGTH - _HASH_LENGTH - 1].rstrip('-') or 'skill'}-{digest}"


def stored_name(text: str) -> str:
    """`NAME` or `SCOPE/NAME` as the history has it, so that a skill is found by its author's spelling too."""
    scope, slash, name = text.rpartition("/")
    return scope + slash + skill_name_for(name) if name else text


def check_is_text(name: object) -> None:
    """Refuses a name to look up that is not text. A source skill may have any folder's name."""
    if not isinstance(name, str):
        raise InvalidInputError("A skill's name must be text.")


def check_name(name: str) -> None:
    """Refuses a name that no skill may have."""
    check_is_text(name)
    if not is_name(name):
        raise InvalidInputError(
            f"{name[:80]!r} is not a skill name: use up to {MAX_NAME_LENGTH} lowercase letters, digits, "
            "'.', '_' and '-', starting with a letter or digit."
        )
