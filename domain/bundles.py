"""Bundles: named sets of skills, selected as `@name`."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.text.document import decode, text_field, with_lf

MARKER = "@"


class Bundle(NamedTuple):
    """A named set of skills. `skills` holds skills' names and other bundles as `@name`."""

    name: str
    description: str = ""
    skills: tuple[str, ...] = ()
    instruction: str = ""


class Choice(NamedTuple):
    """What some selectors stand for."""

    # Each once, in the order first met.
    skills: list[str]
    # Nested ones too.
    bundles: list[str]
    unknown: list[str]


def read_bundle(content: bytes, stem: str) -> Bundle:
    """The bundle in a YAML file. `stem`, the file's name without its suffix, is its default name."""
    # Imported here so that expanding selectors never loads yaml.
    from skilltrail.domain.text.fields import read_fields

    fields = read_fields(with_lf(decode(content))).values
    if "skills" not in fields and "members" not in fields:
        raise InvalidInputError("The bundle has no 'skills'; list its skills' names under that key.")
    return Bundle(
        name=text_field(fields, "name").removeprefix(MARKER) or stem,
        description=text_field(fields, "description"),
        skills=_members(fields.get("skills") or fields.get("members") or []),
        instruction=text_field(fields, "instruction"),
    )


def choose(selectors: Iterable[str], bundles: Mapping[str, Bundle]) -> Choice:
    """What the selectors stand for. Bundles may nest, and an unknown one stops no other selector."""
    skills: dict[str, None] = {}
    met: dict[str, None] = {}
    waiting = list(selectors)[::-1]
    while waiting:
        selector = waiting.pop().strip()
        name = selector.removeprefix(MARKER)
        if name == selector:
            skills[name] = None
        elif name not in met:
            met[name] = None
            waiting += reversed(bundles[name].skills if name in bundles else ())
    return Choice(list(skills), [it for it in met if it in bundles], [it for it in met if it not in bundles])


def expand(selectors: Iterable[str], bundles: Mapping[str, Bundle]) -> list[str]:
    """The skills selected. An unknown bundle is an error."""
    choice = choose(selectors, bundles)
    if choice.unknown:
        raise no_such_bundle(choice.unknown[0], bundles)
    return choice.skills


def no_such_bundle(name: str, bundles: Iterable[str]) -> NotFoundError:
    """The error for an unknown bundle, naming some that exist."""
    known = ", ".join(MARKER + other for other in sorted(bundles)[:10])
    way_out = f"choose from {known}" if known else "define it in a 'bundles' folder beside the skills"
    return NotFoundError(f"There is no bundle {MARKER + name[:80]!r}; {way_out}.")


def _members(listed: object) -> tuple[str, ...]:
    """An unquoted `@other` is not YAML, so a list that holds one arrives as the text that was typed."""
    if isinstance(listed, str):
        listed = listed.replace(",", " ").strip("[]").split()
    if not isinstance(listed, list) or not all(isinstance(member, str) for member in listed):
        raise InvalidInputError("The bundle's skills are not a list of names; write one '- name' a line.")
    return tuple(filter(None, (member.strip(" '\"") for member in listed)))
