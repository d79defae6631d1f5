"""One skill's history in memory, for trying the rules with no store."""

from skilltrail.domain import feedback
from skilltrail.domain.actors import Actor
from skilltrail.domain.contents import Contents
from skilltrail.domain.events import Change
from skilltrail.domain.gate import Gate, GateContext
from skilltrail.domain.landing import landing
from skilltrail.domain.policy import Policy
from skilltrail.domain.records import Head, stored_record
from skilltrail.domain.review import CheckResult
from skilltrail.domain.skill import Skill, evolve
from skilltrail.domain.tree import File
from tests.support import BODY, skill_text

ADA, BOB, EVE, BOT = map(Actor, ["user:ada", "user:bob", "user:eve", "agent:bot"])


def with_token(actor, role=None):
    return Actor(actor.name, True, role or ("agent" if actor.is_agent else "reviewer"))


class History:
    """Asks the gate, and folds the events that it decides on. `last` holds those of the latest decision."""

    def __init__(self, scope="user"):
        self.skill = Skill(scope=scope, name="deploy")
        self.contents = Contents(lambda _: None)
        self.policy = Policy()
        self.queue_full = None
        self.erasable = ()
        self.records = []
        self.last = []

    @property
    def happened(self):
        return [record.event.type for record in self.last]

    def tree(self, body=BODY):
        return self.contents.add_files({"SKILL.md": File(skill_text("deploy", body).encode())})

    def change(self, action="edit", body=None, **fields):
        """A change to the skill as it stands. With no `body`, it keeps the files."""
        tree = self.tree(body) if body else self.skill.tree
        return Change(**{"action": action, "base": self.skill.tree, "tree": tree, **fields})

    def submit(self, actor, change, mode="propose", **options):
        return self.decide(actor, Gate.submit, change, mode, **options)

    def find_on_disk(self, actor, change, mode="propose"):
        return self.decide(actor, Gate.record_disk_edit, change, mode)

    def approve(self, actor, proposal_id, **options):
        return self.decide(actor, Gate.approve, self.skill.pending[proposal_id], **options)

    def reject(self, actor, proposal_id, **options):
        return self.decide(actor, Gate.reject, self.skill.pending[proposal_id], **options)

    def supersede(self, actor, proposal_id):
        return self.decide(actor, Gate.supersede, self.skill.pending[proposal_id])

    def amend(self, actor, proposal_id, change):
        return self.decide(actor, Gate.amend, self.skill.pending[proposal_id], change)

    def revise(self, actor, proposal_id, change, mode="propose"):
        return self.decide(actor, Gate.revise, self.skill.pending[proposal_id], change, mode)

    def request_changes(self, actor, proposal_id, **options):
        return self.decide(actor, feedback.request_changes, self.skill.pending[proposal_id], **options)

    def comment(self, actor, proposal_id, **options):
        return self.decide(actor, feedback.comment, self.skill.pending[proposal_id], **options)

    def check(self, actor, proposal_id, verdict, name="tests", digest=None):
        proposal = self.skill.pending[proposal_id]
        digest = digest or landing(self.skill, proposal.change, self.contents)
        return self.decide(actor, feedback.record_check, proposal, name, verdict, digest, None)

    def checks(self, tree):
        ran = (it for it in self.records if it.event.type == "checked" and it.event.tree == tree)
        return [CheckResult(it.event.check, it.event.verdict, it.actor) for it in ran]

    def decide(self, actor, rule, *arguments, **options):
        context = GateContext(
            self.policy,
            lambda: f"skl-{len(self.records)}",
            lambda: self.queue_full,
            self.erasable,
            checks=self.checks,
        )
        reason = self.contents.add_text(f"Asked by {actor.name}.")
        decision = rule(Gate(self.skill, actor, reason, self.contents, context), *arguments, **options)
        self.last = [self.append(new) for new in decision.events]
        return decision.result

    def append(self, new):
        head = self.records[-1].head if self.records else Head()
        record = stored_record(
            new, self.skill.key, self.skill.version + 1, head, "2027-01-01T00:00:00.000000Z"
        ).record
        self.records.append(record)
        self.skill = evolve(self.skill, record)
        return record
