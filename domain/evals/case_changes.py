"""What a change does to a skill's cases. Making the exam easier is a way to pass the next eval."""

from collections.abc import Iterator

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.evals.cases import FOLDER, Case, is_case_file, read_case_file
from skilltrail.domain.tree import Files, changed_paths


def case_changes(before: Files, after: Files) -> Iterator[tuple[str, str]]:
    """A message and a path for each case or input file that is changed or removed, and each spoilt file."""
    for path in changed_paths(before, after):
        if is_case_file(path):
            yield from ((message, path) for message in _changes_in(path, before, after))
        elif path.startswith(FOLDER) and path in before:
            yield f"{'Changes' if path in after else 'Removes'} a file that eval cases may use.", path


def _changes_in(path: str, before: Files, after: Files) -> Iterator[str]:
    try:
        new = _cases(path, after)
    except InvalidInputError as error:
        yield f"Its cases cannot be read. {str(error).removeprefix(f'{path}: ')}"
        return
    try:
        old = _cases(path, before)
    except InvalidInputError:
        return
    # Cases with no id are numbered by their place, so one that has only moved goes by its content.
    kept, known = ({case._replace(id="") for case in cases} for cases in (new, old))
    rewritten = {case.id for case in new if case._replace(id="") not in known}
    for case in old:
        if case._replace(id="") not in kept:
            yield f"{'Changes' if case.id in rewritten else 'Removes'} the eval case {case.id!r}."


def _cases(path: str, files: Files) -> list[Case]:
    return read_case_file(path, files[path].content, "") if path in files else []
