"""Each harness's log, in the shape that the real program writes, and every kind of call."""

import json

import pytest

from skilltrail.domain.errors import InvalidInputError
from tests.learning.test_logs import CHAT, calls, item_call, item_result, lines, read, rows, say, tools, use

__all__ = ["read"]


def codex(turns):
    def item(payload):
        return {"timestamp": f"2026-01-01T00:00:{len(log):02}Z", "type": "response_item", "payload": payload}

    def user(text):
        log.append(
            item({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
        )

    log = [{"type": "session_meta", "payload": {"id": "s1"}}]
    for prompt, commands in turns:
        log.append({"type": "event_msg", "payload": {"type": "task_started"}})
        user("<environment_context>\n  <cwd>/work</cwd>\n</environment_context>")
        user(prompt)
        for command, code in commands:
            log.append(item(item_call("shell", json.dumps({"command": command}))))
            output = f"Wall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\nExit code: 9"
            log.append(item(item_result("shell", output)))
            user("<skill>\n<name>deploy</name>\n</skill>")
    return log


def gemini(turns):
    log = [{"sessionId": "s1", "projectHash": "0f", "kind": "main"}]
    log.append({"id": "context", "type": "user", "content": [{"text": "<session_context>\nLinux"}]})
    for prompt, commands in turns:
        log.append({"id": prompt, "type": "user", "content": [{"text": prompt}]})
        for command, code in commands:
            output = "Output: text" + f"\nExit Code: {code}" * bool(code) + "\nProcess Group PGID: 7"
            result = [{"functionResponse": {"response": {"output": output}}}]
            call = {"id": command, "name": "run_shell_command", "args": {"command": command}}
            for state in ({"status": "scheduled"}, {"status": "success", "result": result}):
                log.append({"id": command, "type": "gemini", "content": "", "toolCalls": [call | state]})
            log += [
                {"id": f"{command}!", "type": "user", "content": result},
                {"$set": {"lastUpdated": "now"}},
            ]
    return log


def copilot(turns):
    def add(kind, **data):
        log.append({"type": kind, "data": data, "id": f"event-{len(log)}"})

    log = []
    add("session.start", sessionId="s1")
    for prompt, commands in turns:
        add("user.message", content=prompt)
        add("system.message", role="system", content="You are an assistant.")
        for command, code in commands:
            add("tool.execution_start", toolCallId="c", toolName="bash", arguments={"command": command})
            add("hook.start", hookType="postToolUse")
            add("tool.execution_complete", toolCallId="c", success=True, shellExecution={"exitCode": code})
    return log


TURNS = [("Build", [("make", 2), ("make all", 0)]), ("Thanks", []), ("Test", [("ls", 0), ("pytest", 1)])]
harnesses = pytest.mark.parametrize("harness", [codex, gemini, copilot])


@harnesses
def test_each_prompt_is_a_run_and_a_command_that_exits_badly_has_failed(read, harness):
    log = read(lines(harness(TURNS)))
    found = [(run.task, [(it.input["command"], it.succeeded) for it in run.calls]) for run in log.runs]
    assert found == [
        ("Build", [("make", False), ("make all", True)]),
        ("Test", [("ls", True), ("pytest", False)]),
    ]
    assert ([run.succeeded for run in log.runs], log.left_out) == ([True, False], [])


@harnesses
def test_a_log_that_grows_gives_each_run_one_id(read, harness):
    whole = harness(TURNS)
    seen = {run.id for end in range(len(whole) + 1) for run in read(lines(whole[:end])).runs}
    assert len(seen) == 2


@pytest.mark.parametrize(
    ("harness", "ending"),
    [
        (codex, {"type": "event_msg", "payload": {"type": "turn_aborted"}}),
        (gemini, {"id": "e", "type": "error", "content": "Quota exceeded."}),
        (copilot, {"type": "abort", "data": {"reason": "user initiated"}}),
    ],
)
def test_a_run_that_was_broken_off_has_failed(read, harness, ending):
    [run] = read(lines([*harness(TURNS[:1]), ending])).runs
    assert not run.succeeded


def test_an_exit_code_as_text_means_the_same(read):
    text = lines(copilot(TURNS))
    assert read(text.replace('"exitCode": 0', '"exitCode": "0"')) == read(text)


def test_an_empty_file_is_reported(read):
    assert read("\n") == ([], ["it is empty."])


def test_a_gemini_chat_in_one_object_is_read_too(read):
    header, *rest = gemini(TURNS)
    whole = header | {"messages": [row for row in rest if "id" in row]}
    assert read(json.dumps(whole, indent=2)) == read(lines(gemini(TURNS)))


def test_codex_reports_a_failed_mcp_call_only_in_an_event(read):
    event = {
        "type": "event_msg",
        "payload": {"type": "item_completed", "item": {"id": "find", "status": "failed"}},
    }
    call, result = item_call("find") | {"namespace": "mcp__docs"}, item_result("find", "No such page.")
    call, result = ({"type": "response_item", "payload": it} for it in (call, result))
    assert calls(read(lines([call, event, result])).runs[0]) == [("mcp__docs__find", {}, False, 0)]


def blocks(kind, result):
    call = {"type": kind, "id": "t", "name": "find", "input": {}}
    return [{"role": "assistant", "content": [call, {"tool_use_id": "t", **result}]}]


def kinds_of_call(worked):
    status, exit_code = "completed" if worked else "failed", {"type": "exit", "exit_code": int(not worked)}
    found = [] if worked else {"type": "web_search_tool_result_error"}
    return [
        ("find", [{"type": "mcp_call", "id": "m", "name": "find", "error": None if worked else "Gone"}]),
        ("web_search", [{"type": "web_search_call", "id": "w", "status": status}]),
        (
            "shell",
            [
                {"type": "shell_call", "call_id": "s", "action": {"commands": ["make"]}},
                {"type": "shell_call_output", "call_id": "s", "output": [{"outcome": exit_code}]},
            ],
        ),
        (
            "apply_patch",
            [
                {"type": "apply_patch_call", "call_id": "p", "status": "completed", "operation": {}},
                {"type": "apply_patch_call_output", "call_id": "p", "status": status},
            ],
        ),
        ("find", blocks("mcp_tool_use", {"type": "mcp_tool_result", "is_error": not worked})),
        ("find", blocks("server_tool_use", {"type": "web_search_tool_result", "content": found})),
    ]


@pytest.mark.parametrize("worked", [True, False])
def test_every_kind_of_call_is_read_and_decides_how_the_run_ended(read, worked):
    for tool, messages in kinds_of_call(worked):
        log = read(lines([say("Go"), item_call("fetch"), item_result("fetch", "fine"), *messages]))
        assert (tools(log), log.runs[0].succeeded, log.left_out) == ([["fetch", tool]], worked, [])


@pytest.mark.parametrize(
    ("log", "right", "wrong"),
    [
        ([say("Go"), item_call("fetch")], "function_call", "function_cal"),
        ([[say("Go"), item_call("fetch")]], "function_call", "functioncall"),
        ([say("Go"), use("fetch")], "tool_use", "tool-use"),
        (CHAT, '"user"', '"User"'),
        (rows([say("Go"), use("fetch")]), '"type": "assistant"', '"type": "asistant"'),
        (codex(TURNS), "response_item", "response_items"),
        (codex(TURNS), '"function_call"', '"function_cal"'),
        (gemini(TURNS), '"gemini"', '"gemnii"'),
        (copilot(TURNS), "execution_complete", "execution_completed"),
        ([{"calls": [{"tool": "fetch", "succeeded": False}]}], "succeeded", "suceeded"),
    ],
)
def test_a_misspelt_type_is_refused_at_its_line(read, log, right, wrong):
    text = lines(log)
    line = text[: text.index(right)].count("\n") + 1
    with pytest.raises(InvalidInputError, match=f"line {line}: .* is unknown; did you mean"):
        read(text.replace(right, wrong, 1))


def test_a_type_that_is_new_is_left_out_with_a_warning(cli, tmp_path, caplog):
    (log := tmp_path / "log.jsonl").write_text(lines([*CHAT, {"type": "hologram"}, {"type": "hologram"}]))
    done = cli("observe", log, "--json")
    assert done.json["observed"] == 1
    assert "line 9: left out 2 items of the unknown type 'hologram'" in caplog.text + done.err


CALLS = [{"tool": "fetch", "input": {"pr": 1}}, {"tool": "post", "succeeded": False, "turn": 1}]


@pytest.mark.parametrize("log", [[{"calls": CALLS}], [CALLS], [[{"calls": CALLS}]]])
def test_rows_hold_what_observe_takes_with_the_same_defaults(read, log):
    [run] = read(lines(log)).runs
    assert (calls(run), run.succeeded) == ([("fetch", {"pr": 1}, True, 0), ("post", None, False, 1)], True)


def test_a_row_names_its_agent_and_counts_once_with_the_same_run_from_python(cli, manager, tmp_path):
    runs = [{"agent": agent, "calls": CALLS, "run_id": "r1"} for agent in ("ann", "bob")]
    manager.observe(**runs[0])
    (log := tmp_path / "runs.jsonl").write_text(lines(runs))
    answer = cli("observe", log, "--json").json
    assert (answer["agents"], answer["observed"], answer["known"]) == (["agent:ann", "agent:bob"], 1, 1)
    assert cli("observe", log, "--agent", "cy", "--json").json["agent"] == "agent:cy"


def observe(manager, successes, failures, tools=("fetch", "post")):
    for succeeded in [False] * failures + [True] * successes:
        manager.observe("bot", [{"tool": tool} for tool in tools], succeeded=succeeded)


@pytest.mark.parametrize(("successes", "failures", "proposed"), [(1, 7, 0), (6, 20, 0), (4, 5, 0), (4, 4, 1)])
def test_a_pattern_that_mostly_fails_is_not_proposed(manager, successes, failures, proposed):
    observe(manager, successes, failures)
    assert len(manager.learn("bot")) == proposed


def test_a_candidate_that_comes_to_fail_mostly_leaves_the_queue_until_it_recovers(manager):
    observe(manager, 5, 0)
    assert len(manager.candidates("bot")) == 1
    observe(manager, 0, 6)
    assert manager.learn("bot") == []
    assert "have failed" in manager.history(event="superseded")[0]["reason"]
    observe(manager, 3, 0)
    assert len(manager.learn("bot")) == 1


def test_looking_after_skills_through_mcp_is_no_habit(manager):
    observe(manager, 5, 0, ("mcp__skilltrail__skill_search", "mcp__skilltrail__skill_view"))
    assert manager.learn("bot") == []


def test_pending_and_diff_count_the_same_runs(manager, cli):
    observe(manager, 5, 0)
    observe(manager, 9, 0)
    [candidate] = manager.candidates("bot")
    queue, diff = cli("pending").out, cli("diff", candidate["id"]).out
    assert ("Seen in 14 runs" in queue, "14 runs" in diff, "5 runs" in queue + diff) == (True, True, False)
