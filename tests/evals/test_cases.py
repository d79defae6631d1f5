import json

import pytest

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.evals.cases import CASES_FILE, Case, is_case_file, read_case_file

CASE = Case("7", "Refund order 12", "A refund", ("Asks why",))


def read(document, skill="refunds"):
    return read_case_file(CASES_FILE, json.dumps(document).encode(), skill)


@pytest.mark.parametrize(
    "entry",
    [
        {"id": 7, "prompt": "Refund order 12", "expected_output": "A refund", "assertions": ["Asks why"]},
        {
            "id": "7",
            "question": "Refund order 12",
            "ground_truth": "A refund",
            "expected_behavior": "Asks why",
        },
        {
            "id": 7,
            "task": "Refund order 12",
            "ground_truth": "A refund",
            "expectations": [{"text": "Asks why"}],
        },
    ],
)
def test_each_spelling_and_wrapping_gives_the_same_case(entry):
    for document in ([entry], {"skill_name": "refunds", "evals": [entry]}, {"cases": [entry]}, entry):
        assert read(document) == [CASE]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_gives_the_same_case(encoding):
    text = json.dumps([{"prompt": "Café"}], indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert read_case_file(CASES_FILE, text.encode(encoding), "refunds") == [Case("1", "Café")]


def test_the_judge_is_told_what_is_forbidden_and_what_to_look_for():
    phrase = {"text": "Names the tool", "type": "contains_phrase", "phrase": "refund.py"}
    [case] = read([{"prompt": "p", "assertions": [phrase], "must_not": ["Promise a date"]}])
    assert case.criteria == (
        "Names the tool (contains_phrase: refund.py)",
        "The answer must not do this: Promise a date",
    )


@pytest.mark.parametrize("skill", ["refunds", "renamed"])
def test_a_skill_should_fire_unless_the_case_expects_none_or_another(skill):
    marks = [{}, *({"expected_skill": name} for name in ("refunds", "refunds", "billing", None))]
    cases = read([{"prompt": "p", **mark} for mark in [*marks, {"should_trigger": False}]], skill)
    assert [case.should_trigger for case in cases] == [True, True, True, False, False, False]


def test_trigger_queries_have_ids_of_their_own():
    documents = {
        "evals/eval_queries.json": [{"query": "money back", "should_trigger": True}],
        "evals/triggers.json": {"should_trigger": ["a"], "should_not_trigger": ["b"]},
        "evals/files/queries.json": "an input of a case",
        CASES_FILE: [{"prompt": "p"}],
    }
    files = {
        path: json.dumps(document).encode() for path, document in documents.items() if is_case_file(path)
    }
    assert [case for file in files.items() for case in read_case_file(*file, "refunds")] == [
        Case("eval_queries:1", "money back"),
        Case("triggers:1", "a"),
        Case("triggers:2", "b", should_trigger=False),
        Case("1", "p"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b'[\n{"prompt": "p"},\n]', "Line 2, column 16 is not valid JSON"),
        (b'[{"prompt": "caf\xe9"}]', "not Unicode"),
        (b'{"tests": []}', "no list of cases"),
        (b'["p"]', "Case 1 is not an object"),
        (b'[{"prompt": "p"}, {"id": 2}]', "Case 2 has no prompt"),
        (b'[{"prompt": 3}]', "'prompt' that is not text"),
        (b'[{"prompt": "p", "id": "a\\u0000"}]', "has an 'id'"),
        (b'[{"prompt": "p", "id": 1}, {"prompt": "q", "id": "1"}]', "2 cases have the id '1'"),
        (b'[{"prompt": "p", "assertions": [{"name": "n"}]}]', "assertion with no text"),
        (b'[{"prompt": "p", "files": [{}]}]', "not paths"),
        (b'[{"prompt": "p", "should_trigger": "false"}]', "not true or false"),
    ],
)
def test_a_malformed_file_is_named_with_its_cause(content, cause):
    with pytest.raises(InvalidInputError, match=f"^evals/evals.json: .*{cause}"):
        read_case_file(CASES_FILE, content, "refunds")
