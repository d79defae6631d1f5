import json
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from skilltrail.domain.errors import InvalidInputError
from tests.evals.support import KNOWING, add_skill, cases_text, has_ended, python
from tests.learning.model_server import ModelServer
from tests.support import made_up_token
from tests.systems import IS_WINDOWS, needs_posix_shell
from tests.team.places import eventually

LOOK = python("""import json, os, pathlib, sys
files = lambda top: sorted(p.relative_to(top).as_posix() for p in pathlib.Path(top).rglob("*") if p.is_file())
skill = os.environ["SKILL_DIR"]
print(json.dumps([sys.stdin.read(), os.environ["SKILLTRAIL_CASE"], files("."), skill and files(skill)]))
open("left-behind", "w").close()
print('{"score": 1}')""")


@pytest.fixture
def one_case(repository):
    add_skill(repository, cases=cases_text(["alpha"]))
    return lambda runner, **options: repository.evaluate("words", runner=runner, self_graded=True, **options)


def test_a_run_gets_the_cases_files_and_the_skill_without_its_evals(repository):
    listed = ["evals/files/in.csv", "data", "SKILL.md", "references/a.md"]
    add_skill(repository, cases=cases_text(["alpha"], files=listed))
    for path in ("evals/files/in.csv", "evals/files/key.csv", "evals/data/b.txt", "references/a.md"):
        repository.write_file("words", path, "Text.", approve=True)
    [case] = repository.evaluate("words", runner=LOOK, self_graded=True, runs=3, jobs=1).cases
    given = ["alpha", "alpha", ["data/b.txt", "evals/files/in.csv"]]
    assert json.loads(case.baseline.run.answer) == [*given, ""]
    assert json.loads(case.proposed.run.answer) == [*given, ["SKILL.md", "references/a.md"]]


@needs_posix_shell
def test_a_script_is_found_from_where_the_command_was_typed(one_case):
    Path("run.sh").write_text(KNOWING)
    assert one_case("sh run.sh").verdict == "better"


@needs_posix_shell
def test_a_script_is_found_when_paths_have_spaces(repository, harmful):
    Path("my tools").mkdir()
    Path("my tools/sh").symlink_to("/bin/sh")
    Path("my tools/run.sh").write_text(KNOWING)
    runner = """'my tools/sh' "my tools/run.sh" """
    assert repository.evaluate(harmful, runner=runner, self_graded=True).verdict == "worse"


@needs_posix_shell
def test_runs_go_in_parallel(one_case, tmp_path):
    meet = f'touch {tmp_path}/at.$$; until [ "$(ls {tmp_path}/at.* | wc -l)" -eq 2 ]; do sleep 0.05; done'
    assert one_case(f"{meet}; {KNOWING}", runs=1, jobs=2, timeout=30).passed


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        ("sleep 60", "The runner was stopped after 1 second."),
        ("yes", "printed more than 1,048,576 bytes"),
        ("yes >&2", "printed more than 1,048,576 bytes"),
        ("echo No key. >&2; exit 3", "exited with status 3. No key."),
        ("echo Hello.", "last line is not JSON"),
        ("""echo '{"score": 7}'""", "last line is not JSON"),
    ],
)
@needs_posix_shell
def test_a_runner_that_fails_is_stopped_with_all_it_started_and_tried_anew(one_case, tmp_path, runner, cause):
    runner = f"sleep 60 & echo $! > {tmp_path}/pid; {runner}"
    report = one_case(runner, timeout=1)
    assert (report.verdict, report.passed, report.runs) == ("unclear", False, 2)
    assert "Too few runs finished" in report.summary
    assert cause in report.summary
    assert has_ended(tmp_path / "pid")
    assert one_case(runner, timeout=1).runs == 2


@needs_posix_shell
def test_a_cancelled_job_leaves_no_runner_behind(one_case, tmp_path):
    pid = tmp_path / "pid"
    options = ["--runner", f"sleep 60 & echo $! > {pid}; wait", "--self-graded", "--jobs", "1"]
    with subprocess.Popen([sys.executable, "-m", "skilltrail", "eval", "words", *options]) as job:
        eventually(lambda: pid.exists() and pid.read_text())
        job.terminate()
    assert job.returncode == 130
    assert has_ended(pid)


def test_a_runner_gets_no_credential_of_ours_and_not_our_home(one_case, tmp_path, monkeypatch, home):
    for name in ("SKILLTRAIL_TOKEN", "CI_COPY_OF_IT", "PGPASSWORD"):
        monkeypatch.setenv(name, made_up_token())
    monkeypatch.setenv("PROVIDER_KEY", "for-the-agent")
    one_case(f"{'set' if IS_WINDOWS else 'env'} > {tmp_path / 'env'} && {KNOWING}", runs=1, jobs=1)
    seen = (tmp_path / "env").read_text()
    assert [text in seen for text in (made_up_token(), str(home), "for-the-agent")] == [False, False, True]


def knowing(messages, info):
    word = messages[0].parts[-1].content
    return ModelResponse([TextPart(f"I know {word}." if word in (info.instructions or "") else "No idea.")])


def judge(requests, grades=1):
    def grade(messages, info):
        requests.append(request := json.loads(messages[0].parts[-1].content))
        one = {"evidence": f"It says: {request['answer']}", "passed": "I know" in request["answer"]}
        return ModelResponse([ToolCallPart(info.output_tools[0].name, {"grades": [one] * grades})])

    return FunctionModel(grade)


def test_a_model_is_graded_blind_with_evidence(repository, harmful):
    requests = []
    report = repository.evaluate(harmful, model=FunctionModel(knowing), judge=judge(requests))
    assert (report.verdict, report.baseline.tokens > report.proposed.tokens > 0) == ("worse", True)
    [grade] = report.cases[0].proposed.run.grades
    assert (grade.assertion, grade.passed, grade.evidence) == ("Knows alpha", False, "It says: No idea.")
    asked = {"prompt": "alpha", "expected_output": "", "assertions": ["Knows alpha"]}
    about_alpha = sorted((it for it in requests if it["prompt"] == "alpha"), key=lambda it: it["answer"])
    assert about_alpha == [{**asked, "answer": "I know alpha."}, {**asked, "answer": "No idea."}]


def test_a_model_can_read_the_skills_files_but_not_its_evals(repository):
    def reading(messages, info):
        if len(messages) == 1 and info.function_tools:
            paths = ("references/a.md", "evals/evals.json")
            return ModelResponse([ToolCallPart("read_skill_file", {"path": path}) for path in paths])
        return ModelResponse([TextPart("|".join(part.content for part in messages[-1].parts))])

    add_skill(repository, cases=cases_text(["alpha"]))
    repository.write_file("words", "references/a.md", "I know it.", approve=True)
    [case] = repository.evaluate("words", model=FunctionModel(reading), judge=judge([]), runs=1).cases
    assert case.proposed.run.answer == "I know it.|There is no such file among: SKILL.md, references/a.md"


class GradingServer(ModelServer):
    def next_call(self, request):
        if tools := request.get("tools"):
            return tools[0]["function"]["name"], {"grades": [{"evidence": "It does.", "passed": True}]}
        return None


def test_a_named_model_is_its_own_judge_and_an_outage_is_no_verdict(cli, repository, monkeypatch):
    add_skill(repository, cases=cases_text(["alpha"]))
    arguments = ("eval", "words", "--model", "openai-chat:mock", "--runs", 1, "--json")
    with GradingServer() as server:
        for name, value in (
            ("OPENAI_BASE_URL", server.url),
            ("OPENAI_API_KEY", "none"),
            ("NO_PROXY", "127.0.0.1"),
        ):
            monkeypatch.setenv(name, value)
        server.status = 401
        refused = cli(*arguments)
        server.status = 200
        ran = cli(*arguments)
    assert (refused.status, refused.json["verdict"], "401" in refused.json["notes"][-1]) == (
        1,
        "unclear",
        True,
    )
    run = ran.json["cases"][0]["proposed"]["run"]
    assert (ran.status, run["answer"], run["grades"][0]["evidence"]) == (0, "Reviewed.", "It does.")


def test_a_judge_that_fails_gives_no_loss(repository, harmful):
    report = repository.evaluate(harmful, runner=KNOWING, judge=judge([], grades=2))
    assert (report.verdict, report.passed, report.broken) == ("unclear", False, ())
    assert "The judge failed" in report.summary


def test_a_model_that_cannot_be_used_is_refused_at_once(repository, harmful):
    with pytest.raises(InvalidInputError, match="'no-such-model' cannot be used"):
        repository.evaluate(harmful, model="no-such-model")
