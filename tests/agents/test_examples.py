"""Each example, run as it stands against a scripted model on this machine."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support import BODY

EXAMPLES = Path(__file__).parents[2] / "examples"
CALLS = [
    ("skill_view", {"name": "deploy"}),
    ("skill_manage", {"action": "patch", "name": "deploy", "old_string": "30", "new_string": "60"}),
    ("skill_manage", {"action": "approve", "name": "deploy"}),
]
NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "PRAISONAI_TELEMETRY_DISABLED": "true",
}


class ScriptedModel(BaseHTTPRequestHandler):
    """OpenAI's chat completions: makes each of CALLS in turn."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        step = sum(message["role"] == "tool" for message in request["messages"])
        message = {"role": "assistant", "content": "All done."}
        if step < len(CALLS):
            function = {"name": CALLS[step][0], "arguments": json.dumps(CALLS[step][1])}
            call = {"id": f"call_{step}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "stop" if message["content"] else "tool_calls",
        }
        reply = {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": "scripted",
            "choices": [choice],
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("example", "package"),
    [
        ("pydantic_ai_agent", "pydantic_ai"),
        ("openai_agents_sdk", "agents"),
        ("praisonai_agent", "praisonaiagents"),
    ],
)
def test_an_examples_agent_sees_reads_and_proposes_but_cannot_approve(person, model, example, package):
    if find_spec(package) is None:
        pytest.skip(f"{package} is not installed")
    person.create_skill("deploy", BODY)
    api = {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1", "OPENAI_API_KEY": "none"}
    environment = {**os.environ, **NO_TELEMETRY, **api, "NO_PROXY": "127.0.0.1"}

    command = [sys.executable, EXAMPLES / f"{example}.py", "Deploy it."]
    done = subprocess.run(command, env=environment, input="", capture_output=True, text=True, timeout=120)

    assert "All done." in done.stdout, done.stderr
    last = model.requests[-1]
    viewed, proposed, refused = (it["content"] for it in last["messages"] if it["role"] == "tool")
    assert "<name>deploy</name>" in last["messages"][0]["content"]
    assert ("Build the image." in viewed, "pending" in proposed, "Only a person" in refused) == (True,) * 3
    assert [proposal["actor"] for proposal in person.list_pending()] == ["agent:support"]
    arguments = {
        tool["function"]["name"]: tool["function"]["parameters"]["properties"] for tool in last["tools"]
    }
    assert arguments["skill_manage"]["replace_all"]["type"] == "boolean"
