"""The readers of users' files."""

from __future__ import annotations

import gzip
import json
import random
import tempfile
from itertools import cycle
from pathlib import Path
from typing import Any

import orjson

from benchmarks.fuzz.garble import Result, damaged, fuzz, garbled, garbled_json, saved, twisted
from skilltrail import SkillRepository
from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.adapters.harnesses.launcher import Launcher
from skilltrail.adapters.harnesses.settings_editor import edit
from skilltrail.adapters.learning.logs import read_log
from skilltrail.adapters.sources.skills_lock import SKILLS_LOCK, SkillsLocks
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.evals.cases import CASES_FILE, read_case_file
from skilltrail.domain.text.document import body_of, decode, encode_like, read_document
from skilltrail.domain.text.lint import lint
from skilltrail.domain.traits import decode_traits, encode_traits
from skilltrail.domain.tree import TreeEntry, digest_of, encode_tree
from skilltrail.projections.folders.lock import LOCK_FILE, read_lock, sound_lock, write_lock
from skilltrail.service.learning.observer import Observer

DOCUMENTS = [
    "---\nname: deploy\ndescription: Use when: a #12\nargument-hint: [a] [b]\n---\n\n# Deploy\n---\nGo.\n",
    "---\nname: 'é'\ndescription: >-\n  Folded\n  text\nmetadata:\n  a: &x [1, {b: 2}]\n  c: *x\n---\nBody",
    '\n---\r\ndescription: "q\\n"\r\nrequires_tools:\r\n- a\r\nallowed-tools: Bash(git *) Read\r\n---\r\n',
]
_CALL = {"name": "fetch", "arguments": '{"pr": 1}'}
_ASKING = {"role": "user", "content": "Review é"}
_ANTHROPIC = [
    _ASKING,
    {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "fetch", "input": {"pr": 1}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "is_error": False}]},
]
_CHAT = [
    _ASKING,
    {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": _CALL}]},
    {"role": "tool", "tool_call_id": "a", "content": "Error: gone"},
]
_RESPONSES = [
    {"type": "function_call", "call_id": "a", **_CALL},
    {"type": "function_call_output", "call_id": "a", "output": "fine"},
]
_TIME = {"timestamp": "2027-01-02T00:00:00Z"}
_ROW = {"sessionId": "s", "isSidechain": False, **_TIME}
LOGS: list[list[Any]] = [
    _ANTHROPIC,
    _CHAT,
    [{"id": "run", "succeeded": True, "messages": _CHAT}, {"input": [_ASKING], "output": _RESPONSES}],
    [{"type": it["role"], "message": it, "uuid": str(n), **_ROW} for n, it in enumerate(_ANTHROPIC)],
    [
        {"type": "session_meta", "payload": {"id": "s"}},
        *({"type": "response_item", "payload": it, **_TIME} for it in (_ASKING, *_RESPONSES)),
        {"type": "event_msg", "payload": {"type": "item_completed", "item": {"id": "a", "status": "failed"}}},
    ],
    [
        {"type": "session.start", "data": {"sessionId": "s"}},
        {"type": "user.message", "id": "1", "data": {"content": "Review é"}},
        {"type": "tool.execution_start", "data": {"toolCallId": "a", "toolName": "fetch"}, **_TIME},
        {"type": "tool.execution_complete", "data": {"toolCallId": "a", "success": True, "result": _ASKING}},
    ],
    [
        {"sessionId": "s", "projectHash": "p"},
        {"id": "1", "type": "user", "content": [{"text": "Review é"}]},
        {"id": "2", "type": "gemini", "toolCalls": [{"id": "a", "status": "success", **_CALL}], **_TIME},
    ],
]

_CASE = {"id": 1, "prompt": "Review é", "expected_output": "A review", "files": ["evals/a.csv"]}
CASE_FILES: list[Any] = [
    {"evals": [{**_CASE, "assertions": ["It is short.", {"text": "It cites.", "pattern": "#1"}]}]},
    [{"query": "Review", "should_trigger": False}, {"question": "Ship", "expected_skill": "ship"}],
    {"should_trigger": ["Review"], "should_not_trigger": ["Ship"]},
    {**_CASE, "must_not": ["Guess"]},
]

_TREE = {"SKILL.md": TreeEntry(digest_of(b"Go."), executable=False)}
_PIN = {"skill": "deploy", "scope": "user", "revision": 1, "held": True, "approved_by": ["user:ada"]}
LOCK: list[Any] = [
    {"format": 1, "history": "5f0c"},
    *({"channel": "production"}, {"select": "deploy"}, {"link": "notes"}, {"other": "README.md"}),
    {**_PIN, "digest": digest_of(encode_tree(_TREE)), "files": {"SKILL.md": digest_of(b"Go.")}},
]
_INSTALLED = {"source": "acme/skills", "sourceType": "github", "ref": "v1", "computedHash": "5f0c"}
INSTALLERS_LOCKS: list[Any] = [
    {"version": 1, "skills": {"deploy": {**_INSTALLED, "skillPath": "skills/deploy/SKILL.md", **source}}}
    for source in ({}, {"sourceType": "local"}, {"sourceType": "git", "sourceUrl": "ssh://example.com:22/a"})
]

_SERVERS = {"docs": {"command": "npx", "args": ["é"]}}
_HOOKS = [{"matcher": "Read", "hooks": [{"type": "command", "command": "true"}]}]
SETTINGS: dict[str, Any] = {
    **dict.fromkeys(("mcpServers", "servers", "mcp"), _SERVERS),
    "permissions": {"allow": ["Read"], "deny": []},
    "hooks": dict.fromkeys(("PreToolUse", "PostToolUse", "postToolUse", "AfterTool", "Stop"), _HOOKS),
}
TOML_SETTINGS = '# é\nmodel = "a"\n\n[mcp_servers.docs]\ncommand = "npx"\nargs = ["a"]\nenv = { A = "b" }\n'


def fuzz_documents(count: int, seed: int = 0) -> Result:
    def read(content: bytes) -> None:
        lint(content, "deploy")
        document = read_document(content, "deploy")
        decode_traits(encode_traits(document.fields))
        if body_of(content) != document.body:
            raise RuntimeError("The two readers give different bodies.")

    return fuzz(count, seed, lambda rng: saved(garbled(rng.choice(DOCUMENTS), rng), rng), read)


def fuzz_logs(count: int, seed: int = 0) -> Result:
    with tempfile.TemporaryDirectory() as folder, SkillRepository(store=":memory:") as repository:
        path, observer = Path(folder, "log"), Observer(repository._library)

        def read(content: bytes) -> None:
            path.write_bytes(content)
            for logged in read_log(path).runs:
                calls = [call._asdict() for call in logged.calls]
                run = observer.run_of(calls, logged.succeeded, logged.task, logged.id)
                orjson.dumps([run.id, run.task, *(call._asdict() for call in run.calls)])

        return fuzz(count, seed, _log, read)


def fuzz_eval_files(count: int, seed: int = 0) -> Result:
    def read(content: bytes) -> None:
        orjson.dumps([tuple(case) for case in read_case_file(CASES_FILE, content, "deploy")])

    return fuzz(count, seed, lambda rng: garbled_json(rng.choice(CASE_FILES), rng), read)


def fuzz_locks(count: int, seed: int = 0) -> Result:
    """A lock that is read must also say the same once it has been written again."""
    with tempfile.TemporaryDirectory() as folder:

        def make(rng: random.Random) -> bytes:
            return damaged("\n".join(json.dumps(twisted(line, rng)) for line in LOCK), rng)

        def read(content: bytes) -> None:
            Path(folder, LOCK_FILE).write_bytes(content)
            lock = read_lock(folder)
            assert lock
            write_lock(folder, lock)
            if sound_lock(folder) != lock:
                raise RuntimeError("The lock reads otherwise once it is written.")

        return fuzz(count, seed, make, read)


def fuzz_installers_locks(count: int, seed: int = 0) -> Result:
    with tempfile.TemporaryDirectory() as folder:

        def read(content: bytes) -> None:
            Path(folder, SKILLS_LOCK).write_bytes(content)
            if locked := SkillsLocks([]).find(f"{folder}/.agents/skills/deploy", "deploy"):
                locked.source.model_dump_json()

        return fuzz(count, seed, lambda rng: garbled_json(rng.choice(INSTALLERS_LOCKS), rng), read)


def fuzz_settings(count: int, seed: int = 0) -> Result:
    """Each harness's files in turn. What `connect` has written, it must read again and leave as it is."""
    files = [file for name, it in HARNESSES.items() for file in it.files(Launcher(name, ("skilltrail",)))]
    turns, (file, *_) = cycle(files), files

    def make(rng: random.Random) -> bytes:
        nonlocal file
        file = next(turns)
        return damaged(TOML_SETTINGS, rng) if file.syntax == "toml" else garbled_json(SETTINGS, rng)

    def read(content: bytes) -> None:
        try:
            text = edit(file, decode(content), undo=False).text
        except ValueError as error:  # `connect` makes its message of these.
            raise InvalidInputError(str(error)) from None
        if edit(file, decode(encode_like(content, text)), undo=False).changed:
            raise RuntimeError(f"Connecting again changes {file.path}.")
        edit(file, text, undo=True)

    return fuzz(count, seed, make, read)


def _log(rng: random.Random) -> bytes:
    values = [twisted(value, rng) for value in rng.choice(LOGS)]
    text = "\n".join(map(json.dumps, values)) if rng.random() < 0.5 else json.dumps(values)
    content = damaged(text, rng)
    return gzip.compress(content, 1, mtime=0)[: rng.choice((None, -9))] if rng.random() < 0.05 else content
