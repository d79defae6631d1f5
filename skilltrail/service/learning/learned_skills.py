"""What the history says of an agent's learning, and the checks that the writer makes under its lock."""

from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, ErasedError, InvalidInputError, QueueFullError
from skilltrail.domain.learning.candidate import Candidate
from skilltrail.domain.learning.patterns import MAX_PENDING, Rejections
from skilltrail.domain.learning.runs import Steps
from skilltrail.domain.learning.skills import LearnedSkill, read_learned
from skilltrail.domain.learning.tallies import NO_EVIDENCE
from skilltrail.domain.learning.toolbox import Toolbox
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.entries import Selection
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.views import Views


def declared_toolbox(views: Views, scope: str) -> Toolbox:
    """The tools that an agent was last said to have."""
    digest = views.settings.get("tools_declared", scope)
    declaration = digest and views.contents().find(digest)
    return Toolbox.from_json(declaration) if declaration else Toolbox()


def learned_in(contents: Contents, tree: str, name: str) -> LearnedSkill | None:
    """The learned skill in a tree. None for any other skill, and for one that was erased."""
    try:
        return read_learned(contents.document(tree), name)
    except ErasedError:
        return None


def approved_skills(views: Views, scope: str) -> list[LearnedSkill]:
    """An agent's active learned skills, by name."""
    found = (
        learned_in(views.contents(), view.tree, view.name) for view in sorted(views.skills.active(scope))
    )
    return [skill for skill in found if skill]


def pending_candidates(views: Views, scope: str | None) -> list[ProposalView]:
    """The proposals that are candidates, of one agent or of all."""
    return [view for view in views.proposals.all() if view.candidate and scope in (None, view.scope)]


def refused_patterns(views: Views, scope: str) -> list[Steps]:
    """The steps of rejected candidates, and of learned skills that a person has since archived."""
    rejected = [
        (str(proposed.digest), proposed.name)
        for entry in views.audit.entries(Selection(scope=scope, event="rejected"))
        if entry.id
        for proposed in views.audit.entries(Selection(id=entry.id, event="candidate_proposed"))
    ]
    archived = [(view.tree, view.name) for view in views.skills.archived() if view.scope == scope]
    skills = (learned_in(views.contents(), tree, name) for tree, name in (*rejected, *archived))
    return [skill.steps for skill in skills if skill]


def candidate_in(views: Views, key: SkillKey, proposal_id: str, tree: str) -> Candidate | None:
    """The learned skill in a proposed tree, with the tools that its agent has now."""
    skill = learned_in(views.contents(), tree, key.name)
    return skill and Candidate(proposal_id, key.scope, skill, declared_toolbox(views, key.scope), NO_EVIDENCE)


def check_new_candidate(views: Views, key: SkillKey, tree: str, contents: Contents) -> None:
    """Refuses a candidate that another process proposed, or a person decided, while it was being mined."""
    skill = learned_in(contents, tree, key.name)
    if skill is None or not key.scope.startswith(AGENT_PREFIX):
        raise InvalidInputError("A candidate is a learned skill in an agent's scope; propose this as usual.")
    pending = pending_candidates(views, key.scope)
    if len(pending) >= MAX_PENDING:
        raise QueueFullError(f"{key.scope} has {MAX_PENDING} candidates already; some must be decided first.")
    others = [learned_in(contents, view.tree, view.name) for view in pending]
    others += approved_skills(views, key.scope)
    if any(other and (other.steps == skill.steps or other.name == skill.name) for other in others):
        raise ConflictError(f"{key.scope} has this pattern or name already; see `skilltrail pending`.")
    if Rejections(refused_patterns(views, key.scope)).rule_out(skill.steps):
        raise ConflictError(f"This pattern was rejected for {key.scope}; write the skill by hand instead.")
