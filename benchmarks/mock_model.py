"""A model that follows a script, behind the four streaming APIs that the harnesses speak."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from socketserver import ThreadingMixIn
from threading import Thread
from typing import Any, NamedTuple

Json = dict[str, Any]


class ToolCall(NamedTuple):
    """A call that the model makes. Codex keeps an MCP server's tools in a namespace."""

    name: str
    arguments: Json
    namespace: str | None = None


Reply = ToolCall | str


class MockModel(ThreadingMixIn, HTTPServer):
    """Answers each request that offers tools with the next reply of `script`, and any other with a word."""

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: list[Reply | Callable[[str], Reply]] = []
        self.requests: list[str] = []
        self.numbers = count(1)

    def reply_to(self, request: str) -> Reply:
        if not json.loads(request).get("tools"):
            return "Done."
        self.requests.append(request)
        reply = self.script.pop(0) if self.script else "Done."
        return reply(request) if callable(reply) else reply


@contextmanager
def mock_model() -> Iterator[MockModel]:
    """A running model on loopback."""
    with MockModel() as model:
        Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: MockModel

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        path = self.path.partition("?")[0]
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        events = api(self.server.reply_to(request), f"call_{next(self.server.numbers)}")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keeps quiet."""


def _anthropic(reply: Reply, id: str) -> Iterator[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    block: Json
    if isinstance(reply, str):
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    else:
        block, stop = {"type": "tool_use", "id": id, "name": reply.name, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(reply: Reply, id: str) -> Iterator[Json]:
    item: Json
    if isinstance(reply, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    else:
        item = {"type": "function_call", "call_id": id, "name": reply.name, "namespace": reply.namespace}
        item["arguments"] = json.dumps(reply.arguments)
    yield {"type": "response.created", "response": {"id": f"resp_{id}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{id}"}}


def _chat_completions(reply: Reply, id: str) -> Iterator[Json]:
    delta: Json
    if isinstance(reply, str):
        delta, stop = {"content": reply}, "stop"
    else:
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": id, "type": "function", "function": function}
        delta, stop = {"tool_calls": [call]}, "tool_calls"
    choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": stop}
    yield {"id": id, "object": "chat.completion.chunk", "created": 1, "model": "mock", "choices": [choice]}


def _gemini(reply: Reply, id: str) -> Iterator[Json]:
    part: Json
    if isinstance(reply, str):
        part = {"text": reply}
    else:
        part = {"functionCall": {"id": id, "name": reply.name, "args": reply.arguments}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


_APIS = {
    "/messages": _anthropic,
    "/responses": _responses,
    "/chat/completions": _chat_completions,
    ":streamGenerateContent": _gemini,
}
