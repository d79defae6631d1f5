"""Logs of a model's API: OpenAI chat or Responses, and Anthropic messages. A conversation is one run.

A file holds one conversation's messages, or any number of conversations, each a list of messages or an
object with them under `messages`, or `input` and `output`.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from skilltrail.adapters.learning.logs.conversation import Conversation, Reader, UnknownTypes, verdict_in
from skilltrail.adapters.learning.logs.messages import add_message, is_message
from skilltrail.adapters.learning.logs.records import Json, object_at, objects_in


@dataclass
class _Thread:
    """A conversation, with the messages that it was read from."""

    conversation: Conversation = field(default_factory=Conversation)
    messages: list[Json] = field(default_factory=list)

    def continues(self, earlier: _Thread) -> bool:
        """A log of requests repeats the conversation so far in each. Replies come back with other fields."""
        if len(self.messages) <= len(earlier.messages):
            return False
        before, now = earlier.conversation.calls, self.conversation.calls
        said = zip(earlier.messages, self.messages, strict=False)
        return [call[:2] for call in before] == [call[:2] for call in now[: len(before)]] and all(
            (old.get("content") or None) == (new.get("content") or None) for old, new in said
        )


class ApiReader(Reader):
    """Reads messages, whole conversations, and requests with their responses."""

    def __init__(self, unknown: UnknownTypes) -> None:
        super().__init__(unknown)
        self._threads: list[_Thread] = []
        self._loose = _Thread()  # messages that stand one to a line
        self._latest_by_opening: dict[str, _Thread] = {}
        self._by_response_id: dict[str, _Thread] = {}

    def add(self, row: Json) -> bool:
        if is_message(row):
            self._extend(self._loose, [row])
        elif (messages := _messages_of(row)) is not None:
            self._add_conversation(row, messages)
        else:
            return False
        return True

    def conversations(self) -> list[Conversation]:
        threads = [*self._threads, self._loose] if self._loose.messages else self._threads
        return [thread.conversation for thread in threads]

    def _extend(self, thread: _Thread, messages: list[Json]) -> None:
        thread.messages += messages
        for message in messages:
            add_message(thread.conversation, message, self.unknown)

    def _add_conversation(self, record: Json, messages: list[Json]) -> None:
        request, response = object_at(record, "request") or record, object_at(record, "response") or record
        label = record.get("id")
        thread = self._by_response_id.get(str(request.get("previous_response_id")))
        if thread:
            self._extend(thread, messages)
        else:
            thread = _Thread(Conversation(None if label is None else str(label)))
            self._extend(thread, messages)
            thread = self._keep(thread)
        thread.conversation.verdict = verdict_in(record)
        if response.get("id"):
            self._by_response_id[str(response["id"])] = thread

    def _keep(self, thread: _Thread) -> _Thread:
        opening = thread.conversation.opening()
        earlier = self._latest_by_opening.get(opening)
        if earlier and thread.continues(earlier):
            thread.conversation.label = earlier.conversation.label
            earlier.conversation, earlier.messages = thread.conversation, thread.messages
            return earlier
        self._threads.append(thread)
        self._latest_by_opening[opening] = thread
        return thread


def _messages_of(record: Json) -> list[Json] | None:
    """The messages of a saved conversation, or of a request and its response. None if it is neither."""
    parts = (object_at(record, "request"), record, object_at(record, "response"))
    said = [_said_in(part, is_request=part is not record or "response" in record) for part in parts]
    if all(messages is None for messages in said):
        return None
    found = [message for messages in said for message in messages or ()]
    return None if found and not any(is_message(item) or "type" in item for item in found) else found


def _said_in(part: Json, *, is_request: bool) -> list[Json] | None:
    """Text under `input` is a prompt only in a request or beside messages: any record may have that key."""
    lists = [part[key] for key in ("messages", "input", "output") if isinstance(part.get(key), list)]
    if isinstance(part.get("input"), str) and (lists or is_request):
        lists.insert(0, [{"role": "user", "content": part["input"]}])
    replies = [object_at(choice, "message") for choice in objects_in(part.get("choices"))[:1]]
    if is_message(part):
        replies.append(part)
    return [*(item for items in lists for item in objects_in(items)), *replies] if lists or replies else None
