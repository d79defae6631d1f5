import gzip
import json

import pytest

from skilltrail.adapters.learning.logs import read_log
from skilltrail.domain.errors import InvalidInputError

EXPECTED = [("fetch", {"pr": 1}, True, 0), ("read", {}, False, 0), ("post", {}, True, 1)]


def say(text):
    return {"role": "user", "content": text}


def chat_call(name, arguments="{}"):
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def chat_result(text):
    return {"role": "tool", "tool_call_id": "call_1", "content": text}


def item_call(name, arguments="{}"):
    return {"type": "function_call", "call_id": name, "name": name, "arguments": arguments}


def item_result(name, text):
    return {"type": "function_call_output", "call_id": name, "output": text}


def use(name, **given):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": name, "name": name, "input": given}]}


def answer(name, is_error=False):
    result = {"type": "tool_result", "tool_use_id": name, "is_error": is_error, "content": "Error: quoted"}
    return {"role": "user", "content": [result, {"type": "text", "text": "A reminder."}]}


CHAT = [
    *(say("Review é"), chat_call("fetch", '{"pr": 1}'), chat_call("read")),
    *(chat_result("fine"), chat_result("Error: gone"), say("Post it"), chat_call("post"), chat_result("")),
]
RESPONSES = [
    *(say("Review é"), {"type": "reasoning"}, item_call("fetch", '{"pr": 1}'), item_call("read")),
    *(item_result("read", '{"error": "gone"}'), item_result("fetch", "fine")),
    *(say("Post it"), item_call("post"), item_result("post", "")),
]
ANTHROPIC = [
    *(say("Review é"), use("fetch", pr=1), answer("fetch"), use("read"), answer("read", is_error=True)),
    *(say("Post it"), use("post"), answer("post")),
]


def rows(messages, session="s1", **fields):
    return [
        {"type": message["role"], "message": message, "sessionId": session, "uuid": f"row-{number}"}
        | {"timestamp": f"2026-01-01T00:00:{number:02}Z", **fields}
        for number, message in enumerate(messages)
    ]


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def calls(run):
    return [(call.tool, call.input, call.succeeded, call.turn) for call in run.calls]


def tools(log):
    return [[call.tool for call in run.calls] for run in log.runs]


@pytest.fixture
def read(tmp_path):
    def read(data):
        path = tmp_path / "agent.log"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_log(path)

    return read


@pytest.mark.parametrize("messages", [CHAT, RESPONSES, ANTHROPIC], ids=["chat", "responses", "anthropic"])
@pytest.mark.parametrize(
    "save",
    [
        lines,
        lambda messages: json.dumps(messages, indent=2),
        lambda messages: json.dumps({"model": "m", "messages": messages}),
        lambda messages: json.dumps([{"input": messages[:3], "output": messages[3:]}]),
        lambda messages: lines([{"request": {"messages": messages}, "response": {}}]),
    ],
)
def test_every_format_gives_the_same_run(read, messages, save):
    [run] = read(save(messages)).runs
    assert (calls(run), run.succeeded, run.task) == (EXPECTED, True, "Review é")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n"),
        lambda text: text.rstrip(),
        lambda text: gzip.compress(text.encode("utf-16")),
    ],
)
def test_how_a_file_was_saved_changes_nothing(read, save):
    assert read(save(lines(CHAT))) == read(lines(CHAT))


def test_a_cut_off_last_line_is_left_out_and_reported(read):
    log = read(lines([CHAT]).encode() + '[{"role": "é'.encode()[:-1])
    assert log == (read(lines([CHAT])).runs, ["line 2 is unfinished, so it was left out."])


def test_half_an_emoji_in_a_result_does_not_spoil_a_log(read):
    assert tools(read(json.dumps([chat_call("read"), chat_result("\ud83d")]))) == [["read"]]


@pytest.mark.parametrize(
    ("text", "worked"),
    [
        ("ERROR 404", False),
        ("ValueError: no such user", False),
        ('{"success": false}', False),
        ("Errors found: 0", True),
        ("error.log", True),
        ('{"error": null}', True),
        ('{"status": "failed", "build": 7}', True),
    ],
)
def test_an_openai_result_is_judged_by_how_it_is_written(read, text, worked):
    [run] = read(lines([chat_call("read"), chat_result(text)])).runs
    assert (run.calls[0].succeeded, run.succeeded) == (worked, worked)


def test_the_logs_own_verdict_on_a_run_wins(read):
    [run] = read(lines([{"succeeded": False, "messages": CHAT}])).runs
    assert not run.succeeded


def test_runs_that_look_alike_each_count_and_keep_their_ids_as_the_file_grows(read):
    two, five = read(lines([CHAT] * 2)).runs, read(lines([CHAT] * 5)).runs
    assert (five[:2], len({run.id for run in five})) == (two, 5)


def test_runs_that_begin_alike_in_separate_files_each_count_once(cli, tmp_path):
    def observe(count, *more):
        for n in range(count):
            messages = [say("Tidy up"), chat_call("list"), chat_call("remove", f'{{"n": {n}}}'), *more]
            (tmp_path / f"{n}.json").write_text(json.dumps(messages))
        return cli("observe", "--json", *sorted(tmp_path.glob("*.json"))).json["observed"]

    assert [observe(3), observe(3), observe(5, chat_call("report"))] == [3, 0, 2]


def test_a_run_with_an_id_counts_once_and_the_same_id_on_another_run_is_no_clash(read):
    first, other = {"id": 1, "messages": CHAT}, {"id": 1, "messages": ANTHROPIC}
    assert len(read(lines([first, first, other])).runs) == 2


def test_requests_that_repeat_the_conversation_so_far_are_one_run(read):
    requests = [
        {"request": {"messages": CHAT[:1]}, "response": {"choices": [{"message": CHAT[1]}]}},
        {"request": {"messages": CHAT[:5]}},
        {"request": {"messages": CHAT}},
    ]
    [run] = read(lines(requests)).runs
    assert (calls(run), run.id) == (EXPECTED, read(lines(requests[:1])).runs[0].id)


def test_chained_responses_are_one_run(read):
    first = {"id": "r1", "input": "Review", "output": RESPONSES[1:4]}
    second = {"id": "r2", "previous_response_id": "r1", "input": RESPONSES[4:], "output": []}
    assert [calls(run) for run in read(lines([first, second])).runs] == [EXPECTED]


def test_each_prompt_of_a_transcript_is_a_run_with_timed_calls(read):
    log = read(lines([{"type": "summary"}, {"type": "novel"}, *rows([*ANTHROPIC, say("Thanks")])]))
    assert tools(log) == [["fetch", "read"], ["post"]]
    assert [(run.succeeded, run.calls[0].duration_ms) for run in log.runs] == [(False, 1000), (True, 1000)]


def test_a_growing_transcript_gives_each_run_one_id(read):
    seen = {run.id for end in range(len(ANTHROPIC) + 1) for run in read(lines(rows(ANTHROPIC)[:end])).runs}
    assert seen == {run.id for run in read(lines(rows(ANTHROPIC, session="resumed"))).runs}


def test_a_run_whose_call_is_under_way_waits_for_a_later_reading(read):
    assert tools(read(lines(rows(ANTHROPIC[:-1])))) == [["fetch", "read"]]


def test_injected_text_and_subagents_do_not_split_a_run(read):
    main = rows(ANTHROPIC[:5])
    aside = [*rows([say("A skill")], isMeta=True), *rows(ANTHROPIC[5:], isSidechain=True)]
    assert tools(read(lines(main[:3] + aside + main[3:]))) == [["fetch", "read"], ["post"]]


def test_an_interrupted_run_did_not_succeed(read):
    [run] = read(lines(rows([*ANTHROPIC[:3], say("[Request interrupted by user]")]))).runs
    assert not run.succeeded


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lines([CHAT]) + '{"role": \n' + lines([CHAT, CHAT]), ", line 2: the JSON that starts here breaks"),
        (lines([CHAT]) + '{"role": "user",}\n', ", line 2: the JSON"),
        ("tool,input\nread,x\n", ", line 1: the JSON"),
        (json.dumps(CHAT, indent=1)[:-40], ", line 1: the JSON"),
        (lines([CHAT, {"name": "x"}]), ", line 2: found no messages"),
        (lines([{"type": "span"}]), ", line 1: found no messages"),
        (lines([CHAT, 7]), ", line 2: expected an object"),
        (lines([say("Hi"), chat_call(None)]), ", line 2: None is not a tool's name"),
        (lines([{"succeeded": "no", "messages": CHAT}]), ", line 1: .* true or false"),
        ("[" * 100_000, ", line 1: .* nested too deeply"),
        (gzip.compress(lines(CHAT).encode())[:-20], ": its gzip data is damaged"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "gzip",
)
def test_a_bad_file_is_refused_with_its_name_and_the_line(read, data, message):
    with pytest.raises(InvalidInputError, match=rf"agent\.log{message}"):
        read(data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidInputError, match=r"gone\.jsonl: it cannot be read"):
        read_log(tmp_path / "gone.jsonl")


def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr("skilltrail.adapters.learning.logs.records.MAX_LOG_BYTES", 2**20)
    with pytest.raises(InvalidInputError, match="more than 1 MiB"):
        read(gzip.compress(b" " * (2**20 + 1)))
