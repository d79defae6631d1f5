"""The eval cases that a skill ships under `evals/`, read from each shape that real skills give them."""

import re
from collections import Counter
from typing import Any, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import decode, with_lf
from skilltrail.lazy import orjson

FOLDER = "evals/"
CASES_FILE = "evals/evals.json"
MAX_ID_LENGTH = 200

_TRIGGERS_FILE = re.compile(r"evals/[^/]*(trigger|queries)[^/]*\.json")
_CASE_LISTS = ("evals", "cases", "queries")
_PROMPT_LISTS = {"should_trigger": True, "should_not_trigger": False}
_PROMPT = ("prompt", "question", "task", "query")
_EXPECTED_OUTPUT = ("expected_output", "ground_truth")
_ASSERTIONS = ("assertions", "expectations", "expected_behavior")
_ASSERTION_TEXT = ("text", "description", "assertion")

_Object = dict[str, Any]


class Case(NamedTuple):
    """A prompt, and what a good answer to it is. A trigger query says only whether the skill should fire."""

    id: str
    prompt: str
    expected_output: str = ""
    assertions: tuple[str, ...] = ()
    # The input files, as the case spells them.
    files: tuple[str, ...] = ()
    should_trigger: bool = True

    @property
    def criteria(self) -> tuple[str, ...]:
        """What a judge grades: the assertions, or else the expected output as a whole."""
        return self.assertions or ((self.expected_output,) if self.expected_output else ())


def is_case_file(path: str) -> bool:
    """Whether a skill's file at this path holds cases or trigger queries."""
    return path == CASES_FILE or bool(_TRIGGERS_FILE.fullmatch(path))


def read_case_file(path: str, content: bytes, skill: str) -> list[Case]:
    """The cases of one file. A malformed one is refused with its path and the cause."""
    # Each file numbers its cases from 1, and ids must differ across a skill.
    prefix = "" if path == CASES_FILE else path.removeprefix(FOLDER).removesuffix(".json") + ":"
    try:
        entries = _entries(_parse(content))
        own_name = _own_name(entries, skill)
        cases = [_case(entry, number, prefix, own_name) for number, entry in enumerate(entries, 1)]
        for id, count in Counter(case.id for case in cases).items():
            if count > 1:
                raise InvalidInputError(f"{count} cases have the id {id!r}; give each its own.")
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None
    return cases


def _parse(content: bytes) -> object:
    text = with_lf(decode(content))
    if not text.strip():
        raise InvalidInputError("The file is empty; write a JSON list of cases, or remove it.")
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidInputError(
            f"Line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}."
        ) from None


def _entries(document: object) -> list[_Object]:
    if isinstance(document, dict):
        document = _unwrap(document)
    if not isinstance(document, list):
        raise InvalidInputError("There is no list of cases; write one at the top, or under 'evals'.")
    for number, entry in enumerate(document, 1):
        if not isinstance(entry, dict):
            raise InvalidInputError(f'Case {number} is not an object; write it like {{"prompt": "…"}}.')
    return document


def _unwrap(document: _Object) -> object:
    """The cases of an object that lists them, that lists bare prompts, or that is itself one case."""
    if key := next((key for key in _CASE_LISTS if key in document), None):
        return document[key]
    if any(key in document for key in _PROMPT):
        return [document]
    return [
        {"query": query, "should_trigger": fires}
        for key, fires in _PROMPT_LISTS.items()
        for query in _list(document.get(key))
    ] or None


def _own_name(entries: list[_Object], skill: str) -> str:
    """What the cases call their skill. One that was renamed is still expected under its old name."""
    names = Counter(name for entry in entries if isinstance(name := entry.get("expected_skill"), str))
    return skill if skill in names or not names else names.most_common(1)[0][0]


def _case(entry: _Object, number: int, prefix: str, own_name: str) -> Case:
    try:
        if not (prompt := _text(entry, _PROMPT)):
            raise InvalidInputError("has no prompt; add 'prompt'")
        return Case(
            id=prefix + _id(entry.get("id"), number),
            prompt=prompt,
            expected_output=_text(entry, _EXPECTED_OUTPUT),
            assertions=_assertions(entry),
            files=_files(entry),
            should_trigger=_should_trigger(entry, own_name),
        )
    except InvalidInputError as error:
        raise InvalidInputError(f"Case {number} {error}.") from None


def _id(stated: object, number: int) -> str:
    id = str(number if stated in (None, "") else stated)
    if isinstance(stated, list | dict) or not id.isprintable() or len(id) > MAX_ID_LENGTH:
        raise InvalidInputError(
            f"has an 'id' that is not a number or a line of up to {MAX_ID_LENGTH} characters"
        )
    return id


def _text(entry: _Object, keys: tuple[str, ...]) -> str:
    """The text under the first of the keys that has any."""
    for key in keys:
        value = entry.get(key)
        if not isinstance(value, str | None):
            raise InvalidInputError(f"has a value for {key!r} that is not text; put it in quotes")
        if value and value.strip():
            return value
    return ""


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _assertions(entry: _Object) -> tuple[str, ...]:
    wanted = [_assertion(item) for key in _ASSERTIONS for item in _list(entry.get(key))]
    forbidden = [f"The answer must not do this: {_assertion(item)}" for item in _list(entry.get("must_not"))]
    return tuple(dict.fromkeys(wanted + forbidden))


def _assertion(item: object) -> str:
    fields = item if isinstance(item, dict) else {"text": item}
    if not (text := _text(fields, _ASSERTION_TEXT)):
        raise InvalidInputError("has an assertion with no text; write a string, or an object with 'text'")
    sought = _text(fields, ("phrase", "pattern"))
    return f"{text} ({fields.get('type', 'look for')}: {sought})" if sought else text


def _files(entry: _Object) -> tuple[str, ...]:
    paths = _list(entry.get("files"))
    if not all(isinstance(path, str) for path in paths):
        raise InvalidInputError("has 'files' that are not paths; list them like 'evals/files/input.csv'")
    return tuple(map(str, paths))


def _should_trigger(entry: _Object, own_name: str) -> bool:
    stated = entry.get("should_trigger")
    if not isinstance(stated, bool | None):
        raise InvalidInputError("has a 'should_trigger' that is not true or false; write one without quotes")
    return entry.get("expected_skill", own_name) == own_name if stated is None else stated
