import logging
from datetime import UTC, datetime

import pytest

from skilltrail import SkillError, SkillManager, skill_tools
from skilltrail.adapters.otel import instrument
from skilltrail.domain import commands
from skilltrail.domain.policy import Policy
from skilltrail.domain.tree import File
from tests.audit.test_tracing import tracing
from tests.support import BODY, files_holding, made_up_token, skill_text

SECRET = made_up_token(4)
FILES = {"SKILL.md": File(skill_text("new").encode())}


def run(manager, command):
    return manager.repository._library.run(command)


def use(manager, text):
    with pytest.raises(RuntimeError), manager.use("deploy", run_id=text):
        raise RuntimeError(text)


def observe_often(manager, text):
    calls = [{"tool": "a", "input": {"k": text, text: 1}}, {"tool": "b", "input": text}, {"tool": text}]
    for number in range(6):
        manager.observe("bot", calls, task=text, run_id=f"{number} {text}")
    return manager.learn("bot")


def as_actor(_, text):
    with SkillManager(actor=f"agent:{text}") as other:
        return other.get_instructions("deploy"), other.create_skill("new", BODY)


PLANTINGS = {
    "reason of a create": lambda m, s: m.create_skill("new", BODY, reason=s),
    "reason of an edit": lambda m, s: m.edit_skill("deploy", "New.", reason=s),
    "reason of a patch": lambda m, s: m.patch_skill("deploy", "90", "1", propose=False, reason=s),
    "reason of a file": lambda m, s: m.write_skill_file("deploy", "assets/a", "a", reason=s),
    "reason of a removal": lambda m, s: m.remove_skill_file("deploy", "scripts/run.sh", reason=s),
    "reason of an archiving": lambda m, s: m.archive_skill("deploy", reason=s),
    "reason of a delete": lambda m, s: m.delete_skill("deploy", hard=True, propose=False, reason=s),
    "reason of a rollback": lambda m, s: m.rollback_skill("deploy", reason=s),
    "reason of a restore": lambda m, s: [
        m.archive_skill("deploy", False),
        m.restore_skill("deploy", reason=s),
    ],
    "reason of an approval": lambda m, s: m.approve("waiting", reason=s),
    "reason of a rejection": lambda m, s: m.reject("waiting", s),
    "reason of an amendment": lambda m, s: m.repository.amend("waiting", {"SKILL.md": b"New."}, reason=s),
    "reason of a purge": lambda m, s: run(m, commands.Purge(digests=(), reason=s)),
    "reason of a policy": lambda m, s: run(m, commands.SetPolicy(policy=Policy(locked=("x",)), reason=s)),
    "reason of a foreign entry": lambda m, s: run(
        m, commands.ImportEntry(name="x", event="approved", occurred_at=datetime.now(UTC), reason=s)
    ),
    "expected digest": lambda m, s: m.approve("waiting", expect=s),
    "obstacle": lambda m, s: run(m, commands.Approve(id="waiting", obstacle=s)),
    "proposal id": lambda m, s: m.approve(s),
    "name": lambda m, s: m.create_skill(s, BODY),
    "content": lambda m, s: m.create_skill("new", s),
    "description": lambda m, s: m.create_skill("new", BODY, description=s),
    "category": lambda m, s: m.create_skill("new", BODY, category=s),
    "old string": lambda m, s: m.patch_skill("deploy", s, "x"),
    "new string": lambda m, s: m.patch_skill("deploy", "90", s),
    "file path": lambda m, s: m.write_skill_file("deploy", f"assets/{s}", "a"),
    "file content": lambda m, s: m.write_skill_file("deploy", "assets/a", s),
    "source": lambda m, s: run(m, commands.Import(name="new", files=FILES, source=s, source_version=s)),
    "source that dropped it": lambda m, s: run(m, commands.Archive(name="deploy", gone_from=s)),
    "candidate": lambda m, s: run(m, commands.Create(scope="agent:b", name="new", content=BODY, candidate=s)),
    "scope": lambda m, s: run(m, commands.Create(scope=f"agent:{s}", name="new", content=BODY)),
    "tool declaration": lambda m, s: m.declare_tools("bot", [{"name": "a", "description": s}]),
    "tool call": lambda m, s: skill_tools(m, agent=s)[0](action="create", name="new", content=BODY, reason=s),
    "actor": as_actor,
    "run id": lambda m, s: m.get_instructions("deploy", run_id=s),
    "outcome": use,
    "observed run": observe_often,
    "observed agent": lambda m, s: m.observe(s, [{"tool": "a"}]),
    "search": lambda m, s: [m.search(s), m.select(s)],
}


@pytest.mark.parametrize("field", PLANTINGS)
def test_a_secret_in_free_text_reaches_no_file_event_log_line_or_span(
    story, manager, home, cli, caplog, field
):
    story.create("waiting", BODY)
    provider, exporter = tracing()
    heard = []
    manager.bus.subscribe("*", heard.append)
    manager.bus.subscribe("*", lambda _: int(SECRET))
    with caplog.at_level(logging.DEBUG), instrument(manager, provider):
        try:
            PLANTINGS[field](manager, SECRET)
        except SkillError:
            heard.append("refused")
    printed = [cli(*line.split()).out for line in ("log -p --json", "tail --no-follow --json", "backup b")]
    spans = [span.to_json() for span in exporter.get_finished_spans()]
    assert all(printed)
    assert SECRET[4:] not in repr([heard, caplog.text, spans, printed])
    assert files_holding(home.parent, SECRET[4:]) == []
