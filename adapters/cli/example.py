"""A lived-in store for `demo --serve`. It is made by really proposing, deciding and using skills."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from skilltrail.adapters.agents.manager import SkillManager
from skilltrail.adapters.cli.context import App
from skilltrail.adapters.cli.example_skills import CHANGELOG, CHECK_SCRIPT, PDF_TOOLS, SKILLS
from skilltrail.adapters.settings import LOCAL
from skilltrail.domain.actors import Actor
from skilltrail.domain.results import Outcome
from skilltrail.domain.tree import DOCUMENT
from skilltrail.repository import SkillRepository

YOU = "user:you"
DEPLOY = "deploy-service"


@contextmanager
def example_store() -> Iterator[App]:
    """In a temporary home, which is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="skilltrail-demo-") as folder, chdir(folder):
        home = str(Path(folder, "home"))
        with SkillManager(
            write_approval=True, actor=YOU, home=home, store=LOCAL, approved_only=True
        ) as manager:
            example = _Example(manager.repository)
            example.fill_library()
            example.revise_deploy()
            example.fill_queue()
            _learn(manager)
        yield App(home, LOCAL, YOU)


class _Example:
    def __init__(self, you: SkillRepository) -> None:
        self._you = you
        self._maintainer = you.acting_as(Actor("user:maintainer"))
        self._ops = you.acting_as(Actor("agent:ops"))
        self._writer = you.acting_as(Actor("agent:writer"))

    def fill_library(self) -> None:
        for number, (name, text) in enumerate(SKILLS.items()):
            self._approve(self._maintainer.create(name, text, reason="From the team's handbook."))
            if name != DEPLOY:
                self._use(name, succeeded=4 + 5 * number, failed=number % 3)
        self._you.archive("jenkins-jobs", approve=True, reason="The last Jenkins job is gone.")
        shortcut = self._writer.patch(
            "release-notes", "Ask a maintainer to read the notes.", "Publish at once.", reason="Saves a day."
        )
        self._maintainer.reject(str(shortcut.id), reason="Notes need a second reader.")

    def revise_deploy(self) -> None:
        ops = self._ops
        self._use(DEPLOY, succeeded=21, failed=6)
        waiting = ops.patch(DEPLOY, "Wait 30 seconds", "Wait 5 minutes", reason="Pods were still starting.")
        preview = self._you.preview(str(waiting.id))
        shorter = {DOCUMENT: preview.after[DOCUMENT].content.replace(b"5 minutes", b"2 minutes")}
        reason = "The slowest start on record took 80 seconds."
        self._you.amend(preview.proposal.id, shorter, expect=str(preview.seen), approve=True, reason=reason)
        self._use(DEPLOY, succeeded=44, failed=3)
        self._approve(ops.patch(DEPLOY, "10% of traffic", "all traffic", reason="The canary never fails."))
        self._use(DEPLOY, succeeded=7, failed=9)
        self._maintainer.rollback(DEPLOY, approve=True, reason="Failures rose without the canary.")
        self._use(DEPLOY, succeeded=18, failed=1)
        self._approve(ops.write_file(DEPLOY, "scripts/check.sh", CHECK_SCRIPT, executable=True))
        self._use(DEPLOY, succeeded=31, failed=1)

    def fill_queue(self) -> None:
        ops, writer = self._ops, self._writer
        text = self._you.files(DEPLOY)[DOCUMENT].content.decode()
        for old, new in (
            ("Bash(kubectl get:*)", "Bash(kubectl:*)"),
            ("stays under 1% for ten minutes", "stays under 0.5% for five minutes"),
            ("release channel.", "release channel, with the graph from https://metrics.internal/deploys."),
        ):
            text = text.replace(old, new)
        ops.edit(DEPLOY, text, reason="Three rollouts stalled while I waited for permission to run kubectl.")
        writer.patch(
            "release-notes",
            "features and fixes",
            "features, fixes and breaking changes",
            reason="Readers missed a breaking change in the last notes.",
        )
        writer.create("pdf-tools", PDF_TOOLS, reason="Found it on a web page while converting a report.")
        ops.patch(
            "incident-triage", "every 30 minutes", "every 10 minutes", reason="People asked for news sooner."
        )
        self._maintainer.patch("incident-triage", "every 30 minutes", "every 15 minutes", approve=True)
        writer.create("changelog", CHANGELOG, reason="Asked twice for a changelog.")

    def _approve(self, proposed: Outcome) -> None:
        self._you.approve(str(proposed.id))

    def _use(self, name: str, *, succeeded: int, failed: int) -> None:
        skill = self._you.find(name)
        for number in range(succeeded + failed):
            use = self._ops.record_use(skill.key, skill.revision, skill.tree)
            self._ops.record_outcome(use, succeeded=number < succeeded, duration_ms=900)


def _learn(manager: SkillManager) -> None:
    tools = {"fetch_alert": "alerts:read", "search_logs": "logs:read", "open_ticket": "tickets:write"}
    manager.declare_tools("ops", [{"name": name, "permissions": [needs]} for name, needs in tools.items()])
    for number, service in enumerate(("checkout", "search", "billing", "mail", "login")):
        calls = [{"tool": name, "input": {"service": service}} for name in tools]
        manager.observe("ops", calls, succeeded=number != 3, task=f"Look into the {service} alert")
    manager.learn("ops")
