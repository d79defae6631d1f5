"""Random steps in the review and the release of one skill, against a model of what the manual promises.

The skill is two lines and a name, and each of its two names has a policy. The model says of every command
whether it is refused, waits or lands. So nothing lands that its approvers did not see or that the policy
forbids, and whatever has all that it needs does land.
"""

import tempfile
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from skilltrail import SkillError, SkillManager, SkillRepository
from skilltrail.domain.policy import Policy
from tests.delivery.with_git import commit_all
from tests.support import skill_text, write_skill
from tests.systems import remove_repository

ADA, BOB, CY, BOT = "user:ada", "user:bob", "user:cy", "agent:bot"
NAMES, CHANNELS, CHECK = ("alpha", "beta"), ("production", "canary"), "smoke"
# In a channel's past, this stands for all that it served under the skill's old name.
MOVED = 0

actors, people = st.sampled_from([ADA, BOB, BOT]), st.sampled_from([ADA, BOB, CY])
channels = st.sampled_from([CHANNELS[0], *CHANNELS])
lines, values = st.sampled_from(["first", "second"]), st.sampled_from(["red", "green", "blue"])
picks, seldom = st.integers(0, 5), st.sampled_from([False, False, True])
# How far a new change is taken at once. Without "reviewed", few would meet a strict policy by chance.
paces = st.sampled_from(["reviewed", "proposed", "direct"])


class Rules(NamedTuple):
    approvals: int = 1
    owner: str | None = None
    checked: bool = False


rule_sets = st.builds(Rules, st.integers(1, 2), st.sampled_from([None, ADA, CY]), st.booleans())


class Text(NamedTuple):
    name: str
    first: str
    second: str

    @property
    def body(self):
        return f"The first line is {self.first}.\nThe second line is {self.second}.\n"


class Revision(NamedTuple):
    text: Text
    # Where a step back leads.
    previous: int | None = None
    approved: bool = True


@dataclass
class Proposal:
    action: str
    base: Text | None
    text: Text
    channel: str | None = None
    to: int | None = field(default=None, compare=False)
    author: str = field(default="", compare=False)
    # How often its author has revised it.
    version: int = field(default=0, compare=False)
    # By person: the text that they approved, the one that they want changed, and what they last looked at.
    approvals: dict = field(default_factory=dict, compare=False)
    objections: dict = field(default_factory=dict, compare=False)
    looks: dict = field(default_factory=dict, compare=False)


class Look(NamedTuple):
    version: int
    text: Text | None
    digest: str | None


class Model:
    def __init__(self, revisions):
        self.revisions = dict(enumerate(revisions, 1))
        self.suspended = False
        # By channel, the revisions that it has served, the present one last.
        self.pasts = {}
        self.pending = {}
        self.rules, self.self_approval = dict.fromkeys(NAMES, Rules()), True
        # By the skill's name then and the text, each verdict with its actor.
        self.checks = {}

    @property
    def number(self):
        return len(self.revisions)

    @property
    def text(self):
        return self.revisions[self.number].text

    def promoted(self, channel):
        return self.revisions[self.pasts[channel][-1]].text if self.pasts.get(channel) else None

    def served(self, channel):
        return None if self.suspended else self.promoted(channel) if channel else self.text

    def result(self, proposal):
        """The text that would land, or None if the proposal is stale."""
        if proposal.channel:
            return proposal.text if proposal.base == self.promoted(proposal.channel) else None
        if proposal.action == "resume" and not self.suspended:
            return None
        if proposal.base == self.text:
            return proposal.text
        sides = list(zip(proposal.base, self.text, proposal.text, strict=True))
        if proposal.action != "patch" or any(len(set(side)) == 3 for side in sides):
            return None
        merged = Text(*(now if wanted == was else wanted for was, now, wanted in sides))
        return merged if merged != self.text else None

    def is_blocked(self, proposal):
        """A resume waits for earlier rollbacks. A move leaves no proposal, suspension or channel behind."""
        if proposal.action == "resume":
            earlier = takewhile(lambda other: other is not proposal, self.pending.values())
            return any(other.action in ("rollback", "demote") for other in earlier)
        others = any(other is not proposal for other in self.pending.values())
        behind = any(self.promoted(channel) not in (None, self.text) for channel in CHANNELS)
        return proposal.action == "move" and (others or self.suspended or behind)

    def rules_for(self, proposal):
        return [self.rules[name] for name in {self.text.name, proposal.text.name}]

    def needs_check(self, proposal):
        is_checked = any(rules.checked for rules in self.rules_for(proposal))
        return is_checked and proposal.action not in ("resume", "demote", "rollback")

    def is_enough(self, proposal, approvers):
        return all(
            len(approvers) >= rules.approvals and rules.owner in (None, *approvers)
            for rules in self.rules_for(proposal)
        )

    def may_vouch(self, person, proposal):
        return person != BOT and (self.self_approval or person != proposal.author)

    def approvers(self, proposal):
        """Those who saw and approved the very text that would land."""
        text = self.result(proposal)
        return {
            it for it, seen in proposal.approvals.items() if seen == text and self.may_vouch(it, proposal)
        }

    def objectors(self, proposal):
        return {person for person, text in proposal.objections.items() if text == proposal.text}

    def lands_directly(self, proposal):
        may = self.may_vouch(proposal.author, proposal) and self.is_enough(proposal, {proposal.author})
        return may and not self.needs_check(proposal) and not self.is_blocked(proposal)

    def approval(self, person, proposal):
        """What comes of it: "refused", "pending" or "applied"."""
        text, objectors = self.result(proposal), self.objectors(proposal)
        results = self.checks.get((self.text.name, text), [])
        verdicts = [passed for actor, passed in results if self.may_vouch(actor, proposal)]
        if not text or not self.may_vouch(person, proposal) or (objectors and person not in objectors):
            return "refused"
        if self.needs_check(proposal) and verdicts[-1:] != [True]:
            return "refused"
        if objectors <= {person} and self.is_enough(proposal, self.approvers(proposal) | {person}):
            return "refused" if self.is_blocked(proposal) else "applied"
        return "refused" if person in self.approvers(proposal) else "pending"

    def land(self, proposal):
        text, past = self.result(proposal), self.pasts.get(proposal.channel, [])
        match proposal.action:
            case "patch":
                self.add(text, self.number)
            case "move":
                self.add(text, self.revisions[self.number].previous)
                self.pasts = {channel: [MOVED, self.number] for channel, it in self.pasts.items() if it}
            case "rollback":
                self.add(text, self.revisions[proposal.to].previous)
                self.take_back(proposal.to)
            case "resume":
                self.suspended = False
            case "promote":
                self.pasts[proposal.channel] = [*past, proposal.to]
            case "demote":
                self.pasts[proposal.channel] = back_to(past, proposal.to)

    def add(self, text, previous):
        self.revisions[self.number + 1] = Revision(text, previous)

    def take_back(self, to):
        """No channel goes on serving what a rollback undoes, and no waiting promotion brings it back."""

        def is_undone(number):
            return number > to and self.revisions[number].text != self.text

        for channel, past in self.pasts.items():
            if past and is_undone(past[-1]):
                left = [number for number in past if number != MOVED and not is_undone(number)]
                if left and all(self.revisions[number].text != self.text for number in left):
                    self.pasts[channel] = back_to(past, left[-1])
                else:
                    self.pasts[channel] = [*(number for number in past[:-1] if number < to), self.number]
        self.pending = {
            key: it for key, it in self.pending.items() if not (it.channel and it.to and is_undone(it.to))
        }


def back_to(past, number):
    """A channel's past, once it has returned to a revision, or to none."""
    last = max((index for index, it in enumerate(past) if it == number), default=0)
    return [*past[:last], number] if number else []


def refused_if(is_refused):
    return pytest.raises(SkillError) if is_refused else nullcontext()


def folder_holds(folder):
    return {path.parent.name: path.read_text() for path in folder.glob("*/SKILL.md")}


def as_folder(text):
    return {text.name: skill_text(text.name, text.body)} if text else {}


is_waiting = precondition(lambda self: self.model.pending)


class Release(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.place = Path(tempfile.mkdtemp()).resolve()
        self.repositories, self.readers = {}, {}
        # By proposal, the words that were acknowledged; and the approvers of each one that landed.
        self.said, self.credits, self.numbers = {}, {}, count()

    def teardown(self):
        self.restart()
        for reader in self.readers.values():
            reader.close()
        if self.readers:
            with SkillRepository(home=self.place / "home", as_found=True) as repository:
                assert repository.verify().problem is None
        remove_repository(self.place)

    def of(self, actor):
        if actor not in self.repositories:
            self.repositories[actor] = SkillRepository(home=self.place / "home", actor=actor)
        return self.repositories[actor]

    @initialize(history=seldom, promotions=st.integers(0, 3), rules=rule_sets, self_approval=st.booleans())
    def start(self, history, promotions, rules, self_approval):
        ada, source, text = self.of(ADA), self.place / "source", Text("alpha", "red", "red")
        commits = [text._replace(first="blue")] * history
        for version in (*commits, text):
            write_skill(source, "alpha", version.body)
            if history:
                commit_all(source)
        ada.import_skills(source, history=history, approve=True)
        self.model = Model([*(Revision(it, approved=False) for it in commits), Revision(text)])
        for value in ("red", "green", "blue")[:promotions]:
            self.patch(ADA, "direct", "second", value)
            self.promote(ADA, "direct", CHANNELS[0], 0)
        for channel in (None, *CHANNELS):
            self.readers[channel] = SkillManager(home=ada.home, actor="agent:reader", channel=channel)
        ada.sync(self.place / "live", channel=CHANNELS[0])
        ada.sync(self.place / "pinned", channel=CHANNELS[0], pin=True)
        self.pinned = self.model.served(CHANNELS[0])
        self.set_policy("alpha", rules, self_approval)

    @rule(name=st.sampled_from(NAMES), rules=rule_sets, self_approval=st.booleans())
    def set_policy(self, name, rules, self_approval):
        self.model.rules[name], self.model.self_approval = rules, self_approval
        policy = Policy(self_approval=self_approval)
        for pattern, (approvals, owner, checked) in self.model.rules.items():
            policy = policy.requiring(pattern, approvals).owned_by(pattern, [owner] if owner else [])
            policy = policy.requiring_check(pattern, CHECK) if checked else policy
        self.of(ADA).change_policy(lambda _: policy)

    def submit(self, actor, pace, proposal, method, *arguments, name=None, **options):
        """`proposal` is None where the model says that the command must be refused."""
        model, is_direct = self.model, pace == "direct" and actor != BOT
        with refused_if(not proposal):
            call = getattr(self.of(actor), method)
            outcome = call(name or model.text.name, *arguments, propose=not is_direct, **options)
        if not proposal:
            return
        proposal.author = actor
        if proposal.text == proposal.base and proposal.action in ("promote", "rollback"):
            assert outcome.status == "unchanged"
        elif is_direct and model.lands_directly(proposal):
            assert outcome.status == "applied"
            model.land(proposal)
        else:
            twins = [key for key, other in model.pending.items() if other == proposal]
            assert (outcome.status, twins[:1]) == ("pending", [outcome.id] * (outcome.id in model.pending))
            model.pending.setdefault(outcome.id, proposal)
            if pace == "reviewed":
                self.review(outcome.id)

    def review(self, key):
        self.check(key, CY, passed=True)
        for person in (ADA, BOB, CY):
            if key in self.model.pending:
                self.show(key, person)
                self.decide(key, person, expect=True)

    @rule(actor=actors, pace=paces, line=lines, value=values)
    def patch(self, actor, pace, line, value):
        text = self.model.text
        if (old := getattr(text, line)) != value:
            proposal = Proposal("patch", text, text._replace(**{line: value}))
            self.submit(actor, pace, proposal, "patch", f"{line} line is {old}", f"{line} line is {value}")

    @rule(actor=actors, pace=paces, channel=channels, back=st.sampled_from([0, 1, 2, 99]))
    def promote(self, actor, pace, channel, back):
        model = self.model
        number = max(1, model.number - back)
        text, _, approved = model.revisions[number]
        # An agent cannot name a revision of a suspended skill, since the diff would show it that text.
        possible = approved and text.name == model.text.name and not (model.suspended and actor == BOT)
        proposal = Proposal("promote", model.promoted(channel), text, channel, number) if possible else None
        self.submit(actor, pace, proposal, "promote", channel, name=f"{model.text.name}@{number}")

    @rule(actor=actors, pace=paces, line=lines, value=values)
    def patch_and_promote(self, actor, pace, line, value):
        self.patch(actor, "reviewed", line, value)
        self.promote(actor, pace, CHANNELS[0], 0)

    @rule(actor=actors, pace=paces, channel=channels)
    def take_a_promotion_back(self, actor, pace, channel):
        base, proposal = self.model.promoted(channel), None
        to = next(iter(self.model.pasts.get(channel, [])[-2:-1]), None)
        if base and to != MOVED:
            proposal = Proposal("demote", base, self.model.revisions[to].text if to else base, channel, to)
        self.submit(actor, pace, proposal, "rollback", channel=channel)

    @rule(actor=actors, pace=paces)
    def roll_back(self, actor, pace):
        model, proposal = self.model, None
        if to := model.revisions[model.number].previous:
            text = model.revisions[to].text._replace(name=model.text.name)
            proposal = Proposal("rollback", model.text, text, to=to)
        self.submit(actor, pace, proposal, "rollback")

    @rule(actor=actors, pace=paces, prepared=st.booleans(), overtaken=seldom)
    def move(self, actor, pace, prepared, overtaken):
        """It is `prepared` if nothing is left in its way, and `overtaken` by a suspension while it waits."""
        if prepared:
            while self.model.pending:
                self.withdraw_or_reject(ADA, 0)
            for channel in filter(self.model.promoted, CHANNELS):
                self.promote(ADA, "reviewed", channel, 0)
        text = self.model.text
        (name,) = set(NAMES) - {text.name}
        proposal = None if self.model.suspended else Proposal("move", text, text._replace(name=name))
        self.submit(actor, "proposed" if overtaken else pace, proposal, "move", name)
        if overtaken and proposal:
            self.suspend_or_resume(ADA, pace)
            self.review(self.picked(-1))

    @rule(actor=actors, pace=paces)
    def suspend_or_resume(self, actor, pace):
        model = self.model
        if model.suspended:
            self.submit(actor, pace, Proposal("resume", model.text, model.text), "resume")
            return
        with refused_if(actor == BOT):
            self.of(actor).suspend(model.text.name)
            model.suspended = True
            for reader in self.readers.values():  # With no reload.
                assert reader.get_instructions(model.text.name) is None

    def picked(self, pick):
        return list(self.model.pending)[pick % len(self.model.pending)]

    def show(self, key, person):
        proposal, digest = self.model.pending[key], self.of(person).preview(key).proposal.digest
        proposal.looks[person] = Look(proposal.version, self.model.result(proposal), digest)

    def words(self, key):
        self.said.setdefault(key, []).append(f"Remark {next(self.numbers)}.")
        return self.said[key][-1]

    def check(self, key, actor, *, passed):
        """On the digest that the actor last looked at, which must still be what would land."""
        model, proposal = self.model, self.model.pending[key]
        if actor == CY or actor not in proposal.looks:
            self.show(key, actor)
        if (look := proposal.looks[actor]).text:
            is_old = look.text != model.result(proposal)
            with refused_if(is_old):
                summary = None if is_old else self.words(key)
                self.of(actor).record_check(key, CHECK, passed=passed, digest=look.digest, summary=summary)
                model.checks.setdefault((model.text.name, look.text), []).append((actor, passed))

    def decide(self, key, person, *, expect):
        model, proposal = self.model, self.model.pending[key]
        text, look = model.result(proposal), proposal.looks.get(person)
        digest = look.digest if look and expect else None
        if look:
            is_unseen = look.version != proposal.version or (digest and look.text != text)
        else:
            is_unseen = proposal.version and person != proposal.author
        status = "refused" if is_unseen else model.approval(person, proposal)
        with refused_if(status == "refused"):
            outcome = self.of(person).approve(key, expect=digest)
        if status == "refused":
            return
        assert outcome.status == status
        proposal.approvals[person] = text
        proposal.objections.pop(person, None)
        if status == "applied":
            self.credits[key] = model.approvers(proposal)
            del model.pending[key]
            model.land(proposal)

    @is_waiting
    @rule(person=people, pick=picks)
    def look(self, person, pick):
        self.show(self.picked(pick), person)

    @is_waiting
    @rule(person=st.sampled_from([ADA, BOB, CY, BOT]), pick=picks, expect=st.booleans())
    def approve(self, person, pick, expect):
        self.decide(self.picked(pick), person, expect=expect)

    @rule(actor=actors, value=values, revised=st.booleans(), expect=st.booleans())
    def change_a_proposal_under_its_reviewers(self, actor, value, revised, expect):
        """They read it, its author revises it or another change lands, and they approve without looking."""
        self.patch(actor, "proposed", "first", value)
        if not self.model.pending:
            return
        key = self.picked(-1)
        for person in (ADA, BOB):
            self.show(key, person)
        if revised:
            self.revise(-1, False, "second", value)
        else:
            self.patch(BOT, "reviewed", "second", value)
        if key in self.model.pending:
            self.check(key, CY, passed=True)
        for person in (ADA, BOB, CY):
            if key in self.model.pending:
                self.decide(key, person, expect=expect)

    @is_waiting
    @rule(person=people, pick=picks, passed=st.booleans())
    def record_a_check(self, person, pick, passed):
        self.check(self.picked(pick), person, passed=passed)

    @is_waiting
    @rule(person=people, pick=picks)
    def request_changes(self, person, pick):
        proposal = self.model.pending[key := self.picked(pick)]
        self.show(key, person)
        self.of(person).request_changes(key, reason=self.words(key))
        proposal.objections[person] = proposal.text
        proposal.approvals.pop(person, None)

    @is_waiting
    @rule(actor=actors, pick=picks)
    def comment(self, actor, pick):
        key = self.picked(pick)
        is_refused = actor == BOT != self.model.pending[key].author
        with refused_if(is_refused):
            self.of(actor).comment(key, "Not mine." if is_refused else self.words(key))

    @is_waiting
    @rule(pick=picks, stranger=seldom, line=lines, value=values)
    def revise(self, pick, stranger, line, value):
        model, proposal = self.model, self.model.pending[key := self.picked(pick)]
        old, text = getattr(proposal.text, line), proposal.text._replace(**{line: value})
        if proposal.action != "patch" or old == value:
            return
        with refused_if(stranger or text in (proposal.base, model.text)):
            self.of(CY if stranger else proposal.author).patch(
                model.text.name, f"{line} line is {old}", f"{line} line is {value}", revises=key
            )
            proposal.text, proposal.version, proposal.approvals = text, proposal.version + 1, {}
            self.show(key, proposal.author)

    @is_waiting
    @rule(actor=actors, pick=picks)
    def withdraw_or_reject(self, actor, pick):
        proposal = self.model.pending[key := self.picked(pick)]
        if actor in (proposal.author, BOT):
            with refused_if(actor != proposal.author):
                self.of(actor).withdraw(key)
                del self.model.pending[key]
        else:
            self.show(key, actor)
            self.of(actor).reject(key, reason=self.words(key))
            del self.model.pending[key]

    @rule()
    def update_the_lock(self):
        self.of(BOB).sync(self.place / "pinned", update=True)
        self.pinned = self.model.served(CHANNELS[0])
        assert self.of(BOB).check_pins(self.place / "pinned")[0].differences == []

    @rule(rebuild=seldom)
    def restart(self, rebuild=False):
        if rebuild:
            self.of(BOB).rebuild()
        while self.repositories:
            self.repositories.popitem()[1].close()

    # Invariants run in the order of their names, and this one must look before a reload mends anything.
    @invariant()
    def all_folders_hold_only_what_was_released(self):
        assert folder_holds(self.place / "home/skills") == as_folder(self.model.served(None))
        assert folder_holds(self.place / "live") == as_folder(self.model.served(CHANNELS[0]))
        assert folder_holds(self.place / "pinned") == as_folder(self.pinned)

    @invariant()
    def no_lock_passes_its_check_with_a_skill_that_is_out_of_use(self):
        served = self.model.served(CHANNELS[0])
        if self.pinned and not (served and served.name == self.pinned.name):
            assert self.of(BOB).check_pins(self.place / "pinned")[0].differences

    @invariant()
    def no_suspended_or_unpromoted_text_is_served(self):
        for channel, reader in self.readers.items():
            reader.reload()
            text = self.model.served(channel)
            served = {name: reader.get_instructions(name) for name in reader.skill_names}
            assert served == ({text.name: text.body.strip()} if text else {})

    @invariant()
    def nothing_acknowledged_is_lost(self):
        entries = list(self.of(ADA).history())
        for key, words in self.said.items():
            assert [it.reason for it in entries if it.id == key and it.reason in words] == words
        assert {it.id: set(it.approved_by) for it in entries if it.id in self.credits and it.approved_by} == (
            self.credits
        )

    @invariant()
    def the_queue_is_the_models(self):
        model, ada = self.model, self.of(ADA)
        states = {it.id: (it.stale, ada.review_state(it)) for it in ada.pending()}
        assert {
            key: (stale, set(state.approved_by), set(state.changes_requested_by))
            for key, (stale, state) in states.items()
        } == {
            key: (not model.result(it), model.approvers(it), model.objectors(it))
            for key, it in model.pending.items()
        }


TestRelease = Release.TestCase
TestRelease.settings = settings(max_examples=settings().max_examples // 2, stateful_step_count=25)
