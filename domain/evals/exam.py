"""Which cases an eval runs, and what the agent under test is given for each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.evals.cases import CASES_FILE, FOLDER, Case, is_case_file, read_case_file
from skilltrail.domain.text.display import counted
from skilltrail.domain.tree import Files, is_document

MAX_CASES = 200
# A case may list these, but they are the skill under test. Each side has its own.
_SKILLS_OWN = ("references/", "scripts/", "templates/")


class NoCasesError(NotFoundError):
    """The skill has no cases that an eval could run."""


class ExamCase(NamedTuple):
    """A case with its input files, by their paths in the runner's folder."""

    case: Case
    inputs: Files
    # The proposal brought it, so it has no say in the verdict.
    is_added: bool = False


class Exam(NamedTuple):
    """The cases to run, and what a reviewer should know of how they were chosen."""

    cases: list[ExamCase]
    notes: list[str]


def set_exam(name: str, approved: Files | None, proposed: Files, *, judged: bool, negatives: bool) -> Exam:
    """The approved revision's cases, then those that the proposal adds. A new skill has only its own.

    Cases that are `judged` need something to grade. `negatives` are those where the skill must not fire.
    """
    notes: list[str] = []
    offered = _cases_of(proposed, name)
    if approved is None:
        notes.append("The skill is new, so its author wrote these cases.")
        listed = [(case, proposed, False) for case in offered]
    else:
        try:
            known = _cases_of(approved, name)
        except InvalidInputError as error:  # The proposal mends the file, which must not hold it up.
            known = []
            notes.append(f"The approved cases cannot be read. {error}")
        ids = {case.id for case in known}
        listed = [(case, approved, False) for case in known]
        listed += [(case, proposed, True) for case in offered if case.id not in ids]

    cases: list[ExamCase] = []
    skipped: dict[str, list[str]] = {}
    for case, files, is_added in listed:
        if why := _why_not_run(case, files, judged, negatives):
            skipped.setdefault(why, []).append(case.id)
        elif len(cases) == MAX_CASES:
            skipped.setdefault(f"an eval takes up to {MAX_CASES} cases", []).append(case.id)
        else:
            cases.append(ExamCase(case, _inputs(case, files), is_added))
    notes += _skipping_notes(skipped)
    if not cases:
        advice = f"Write some in {CASES_FILE}, each with a 'prompt' and 'assertions'; ten is a good number."
        raise NoCasesError(" ".join([f"'{name}' has no cases to run.", *notes * bool(skipped), advice]))
    return Exam(cases, notes)


def without_evals(files: Files) -> Files:
    """A skill as the agent under test gets it."""
    return {path: file for path, file in files.items() if not path.lower().startswith(FOLDER)}


def _cases_of(files: Files, name: str) -> list[Case]:
    return read_case_file(CASES_FILE, files[CASES_FILE].content, name) if CASES_FILE in files else []


def _why_not_run(case: Case, files: Files, judged: bool, negatives: bool) -> str | None:
    if judged and not case.criteria:
        return "there is no assertion or expected output to grade"
    if not (negatives or case.should_trigger):
        return "the skill must not fire, and a bare model is always given it"
    for path in _input_paths(case):
        if _files_at(path, files):
            continue
        if path in files or FOLDER + path in files:
            return f"the agent must not see {path[:120]!r}, which holds cases"
        return f"the skill has no input file {path[:120]!r}"
    return None


def _inputs(case: Case, files: Files) -> Files:
    return {place: file for path in _input_paths(case) for place, file in _files_at(path, files).items()}


def _input_paths(case: Case) -> Iterator[str]:
    paths = (path.replace("\\", "/").removeprefix("./").rstrip("/") for path in case.files)
    return (path for path in paths if not (is_document(path) or f"{path}/".startswith(_SKILLS_OWN)))


def _files_at(path: str, files: Files) -> Files:
    """A file or a folder, counted from the skill's folder or else from `evals/`. Never the cases."""
    for root in ("", FOLDER):
        if found := {
            held.removeprefix(root): file
            for held, file in files.items()
            if f"{held}/".startswith(f"{root}{path}/") and not is_case_file(held)
        }:
            return found
    return {}


def _skipping_notes(skipped: dict[str, list[str]]) -> list[str]:
    notes = [f"Skipped {counted(len(ids), 'case')} ({_some(ids)}): {why}." for why, ids in skipped.items()]
    return notes[:10] + ["More cases were skipped for other causes."] * (len(notes) > 10)


def _some(ids: Sequence[str]) -> str:
    return ", ".join(ids[:5]) + ", …" * (len(ids) > 5)
