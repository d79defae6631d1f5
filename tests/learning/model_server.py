"""An OpenAI-compatible chat server on loopback, which drafts one skill and reviews pull requests."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.learning.reviews import REVIEW


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.status = 200
        self.draft = {"name": "Review PR", "description": "Reviews: a pull request.", "prompt": "Review it."}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_call(self, request):
        tools = [tool["function"]["name"] for tool in request["tools"]]
        if "final_result" in tools:
            return "final_result", self.draft
        calls = [("review_pr", {"request": "Review 7."})] if "review_pr" in tools else REVIEW
        return next(iter(calls[sum(message["role"] == "tool" for message in request["messages"]) :]), None)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        message = {"role": "assistant", "content": "Reviewed."}
        if call := self.server.next_call(request):
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            tool_call = {"id": f"call-{len(self.server.requests)}", "type": "function", "function": function}
            message = {"role": "assistant", "content": None, "tool_calls": [tool_call]}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "mock", "choices": [choice]}
        body = json.dumps(reply).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
