"""A small Hugging Face model on one thread, behind as much of OpenAI's chat API as `real_model.py` needs.

    pip install torch transformers
    python benchmarks/model_server.py HuggingFaceTB/SmolLM2-1.7B-Instruct 8080

Answers are sampled. A request with a tool must call it: the JSON's punctuation is given, and the model fills
in its likeliest values, since a model this small cannot keep to a schema by itself.
"""

import json
import sys
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import takewhile
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

TEMPERATURE = 0.7
MOST_TOKENS = 20


class Model:
    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
        self._cache, self._cached = DynamicCache(), ()
        # Runs repeat their prompts. Only the odds of the next token are kept; each run draws anew.
        self._logits = lru_cache(maxsize=8_192)(self._compute_logits)

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        prompt = self._tokenizer.apply_chat_template(
            request["messages"], add_generation_prompt=True, tokenize=False
        )
        if tools := request.get("tools"):
            tool = tools[0]["function"]
            text = self._fill(prompt, tool["parameters"], tool["parameters"].get("$defs", {}))
            call = {"id": "1", "type": "function", "function": {"name": tool["name"], "arguments": text}}
            message = {"role": "assistant", "tool_calls": [call]}
        else:
            message = {"role": "assistant", "content": (text := self._write(prompt, sampled=True))}
        read, written = len(self._tokens(prompt)), len(self._tokens(text))
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }

    def _fill(self, before: str, schema: dict[str, Any], definitions: dict[str, Any]) -> str:
        """JSON for a schema of objects, strings, booleans and lists of one item."""
        schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
        if schema["type"] == "object":
            text = "{"
            for name, field in schema["properties"].items():
                text += f'{", " * (text != "{")}"{name}":'
                text += " " + self._fill(f"{before}{text} ", field, definitions)
            return text + "}"
        if schema["type"] == "array":
            return f"[{self._fill(before + '[', schema['items'], definitions)}]"
        if schema["type"] == "string":
            return json.dumps(self._write(before + '"', sampled=False, until='"') or "Nothing.")
        logits = self._logits(self._tokens(before.rstrip()))
        return max(("true", "false"), key=lambda word: logits[self._tokens(f" {word}")[0]])

    def _write(self, before: str, *, sampled: bool, until: str = "\0") -> str:
        prompt, written, text = self._tokens(before), [], ""
        while len(written) < MOST_TOKENS and until not in text:
            logits = self._logits((*prompt, *written))
            token = int(
                torch.multinomial((logits / TEMPERATURE).softmax(0), 1) if sampled else logits.argmax()
            )
            if token == self._tokenizer.eos_token_id:
                break
            written.append(token)
            text = self._tokenizer.decode(written)
        return text.partition(until)[0]

    def _tokens(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(text))

    @torch.inference_mode()
    def _compute_logits(self, tokens: tuple[int, ...]) -> torch.Tensor:
        pairs = zip(self._cached, tokens[:-1], strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        if shared < len(self._cached):
            self._cache.crop(shared - len(self._cached))
        self._cached = tokens
        output = self._model(torch.tensor([tokens[shared:]]), past_key_values=self._cache, logits_to_keep=1)
        return output.logits[0, -1].float()


def main(name: str, port: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = Model(name)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(model.reply(request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

    HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
