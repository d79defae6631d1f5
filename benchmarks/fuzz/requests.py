"""Every command as a client sends it to a server, and the notifications that follow from it."""

from __future__ import annotations

import json
import random
from base64 import b64encode
from contextlib import closing
from itertools import count as numbers
from typing import Any, get_args

import orjson
from pydantic import ValidationError

from benchmarks.fuzz.garble import Result, fuzz, garbled, twisted
from skilltrail import SkillError, SkillRepository
from skilltrail.adapters.team.streams import CommandBatch
from skilltrail.adapters.webhooks.messages import event_message, slack_message, without_texts
from skilltrail.domain.commands import AnyCommand, invalid_input
from skilltrail.domain.errors import InvalidInputError, StoreError
from skilltrail.domain.tree import digest_of
from skilltrail.projections.entries import Selection

COMMANDS_PER_STORE = 200
# It is in every free text, and so must be in no notification.
PRIVATE = "xyzzy"
_PAGE = "https://skills.example.com"
_DOCUMENT = b64encode(b"---\nname: deploy\ndescription: Ship it.\n---\n\nBuild.\n").decode()
_FILES = {"SKILL.md": [_DOCUMENT, False]}
_SOURCE = "https://example.com/skills"
_TIME = "2027-01-02T00:00:00Z"
_TOOLS = json.dumps({"tools": [{"name": "fetch"}], "granted": ["fetch"]})


def fuzz_commands(count: int, seed: int = 0) -> Result:
    """Whatever is accepted must leave a history that verifies, and views that can be read."""
    with closing(_Server()) as server:
        return fuzz(count, seed, server.request, server.answer)


class _Server:
    def __init__(self) -> None:
        self._sent = numbers(1)
        self._open()

    def request(self, rng: random.Random) -> bytes:
        examples = self._examples(rng)
        kind = rng.choice(get_args(AnyCommand)).model_fields["type"].default
        command = {"type": kind, "reason": f"Because {PRIVATE}.", **examples[kind]}
        texts = [name for name, value in command.items() if isinstance(value, str) and name != "type"]
        if rng.random() < 0.5:
            name = rng.choice(texts)
            command[name] = garbled(command[name], rng)
        return json.dumps({"commands": [twisted(command, rng)]}).encode()

    def answer(self, content: bytes) -> None:
        if next(self._sent) % COMMANDS_PER_STORE == 0:
            try:
                self.close()
            finally:
                self._open()
        try:
            batch = CommandBatch.model_validate_json(content)
        except ValidationError as error:
            raise invalid_input(error) from None
        receipt = self._repository.hosting.submit(batch.commands, None, "")
        (result,) = receipt.results
        if isinstance(result, StoreError):
            raise result
        if isinstance(result, SkillError):
            raise InvalidInputError(str(result))
        trail = without_texts(self._repository.trail)
        entries = trail.entries(Selection(after=receipt.positions.start - 1))
        sent = orjson.dumps([slack_message(entries, _PAGE), *(event_message(it, _PAGE) for it in entries)])
        if PRIVATE.encode() in sent:
            raise RuntimeError(f"A notification holds free text: {sent!r}")

    def close(self) -> None:
        with self._repository as repository:
            for proposal in repository.pending():
                repository.preview(proposal.id)
                repository.thread(proposal.id)
            orjson.dumps([entry.as_message() for entry in repository.history()])
            if problem := repository.verify().problem:
                raise RuntimeError(problem)

    def _open(self) -> None:
        self._repository = SkillRepository(True, store=":memory:", actor="user:ada")
        self._repository.create("deploy", "Build.\n", approve=True)

    def _examples(self, rng: random.Random) -> dict[str, dict[str, Any]]:
        """A sound command of each type. A new type that is missing here stops the run."""
        names = [it.name for it in self._repository.active()]
        skill = {"name": rng.choice([*names, *names, "deploy"])}
        change = {**skill, "mode": rng.choice(("propose", "approve"))}
        pending = self._repository.pending()
        proposal = {"id": rng.choice(pending).id if pending else "deploy"}
        text, new = f"Say {PRIVATE} {rng.random()}.\n", rng.choice(("deploy", "notes", "spare"))
        seen = pending and self._repository.preview(proposal["id"], shown=False).seen
        return {
            "create": {**change, "name": new, "content": text, "description": "Ship it.", "category": "ops"},
            "edit": {**change, "content": text, "description": text, "base": 1},
            "patch": {**change, "old_string": "Say", "new_string": "Tell", "file_path": "SKILL.md"},
            "write_file": {**change, "file_path": "assets/a.md", "content": text, "executable": True},
            "remove_file": {**change, "file_path": "assets/a.md"},
            "archive": {**change, "gone_from": _SOURCE},
            "delete": {**change, "hard": rng.random() < 0.3},
            "restore": {**change, "name": new},
            "rollback": {**change, "to": rng.choice((None, 1, 2))},
            "suspend": skill,
            "resume": change,
            "promote": {**change, "channel": "production", "revision": rng.choice((None, 1))},
            "demote": {**change, "channel": "production", "entirely": rng.random() < 0.5},
            "import": {**change, "files": _FILES, "source": _SOURCE, "source_version": "v1"},
            "move": {**change, "destination": f"user/{new}"},
            "record_disk_edit": {**skill, "files": _FILES},
            "approve": proposal,
            "reject": proposal,
            "request_changes": proposal,
            "comment": {**proposal, "path": "SKILL.md", "line": 1},
            "record_check": {
                **proposal,
                "check": rng.choice(("smoke", "evals")),
                "verdict": rng.choice(("passed", "failed")),
                "digest": seen or "",
                "report": json.dumps({"note": PRIVATE}),
            },
            "supersede": proposal,
            "withdraw": proposal,
            "amend": {**proposal, "files": {"assets/b.md": _DOCUMENT}},
            "purge": {"digests": [digest_of(f"Because {PRIVATE}.".encode())]},
            "set_policy": {"policy": {"locked": ["notes*"], "owners": {"spare": ["user:ada"]}}},
            "declare_tools": {"scope": "agent:bot", "tools": _TOOLS},
            "track_sources": {"scope": "user", "sources": json.dumps([{"address": _SOURCE}])},
            "import_commit": {
                "name": "past",
                "files": {**_FILES, "a.md": [b64encode(text.encode()).decode(), False]},
                "source": _SOURCE,
                "commit": rng.randbytes(20).hex(),
                "author": "Ada",
                "committed_at": _TIME,
            },
            "record_publication": {"scope": "user", "repository": _SOURCE, "through": 1},
            "import_entry": {**skill, "event": "approved", "occurred_at": _TIME, "id": "skl-1"},
        }
