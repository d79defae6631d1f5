"""The gate's rules, with no store."""

import pytest

from skilltrail.domain.errors import ConflictError, NotAllowedError, QueueFullError, StaleError
from skilltrail.domain.limits import MAX_DISK_EDITS
from skilltrail.domain.policy import Policy
from tests.domain.history import ADA, BOB, BOT, EVE, History, with_token
from tests.support import BODY

SLOWER, FASTER = BODY.replace("30", "60"), BODY.replace("30", "10")
LONGER = BODY + "Go home.\n"
BOTH = SLOWER + "Go home.\n"
TWO_APPROVALS = Policy(approvals={"*": 2})
NO_SELF_APPROVAL = Policy(self_approval=False)


@pytest.fixture
def new():
    return History()


@pytest.fixture
def live():
    """A skill at revision 1."""
    history = History()
    history.submit(ADA, history.change("create", BODY), "direct")
    return history


@pytest.fixture
def imported():
    history = History()
    history.submit(ADA, history.change("import", BODY, source="hub"), "direct")
    return history


def propose(history, actor=BOT, body=SLOWER, **options):
    return history.submit(actor, history.change("edit", body), **options).id


def land(history, body):
    assert history.submit(ADA, history.change("edit", body), "direct").status == "applied"


# Proposing


def test_a_proposal_changes_nothing_until_it_is_approved(live):
    outcome = live.submit(BOT, live.change("patch", SLOWER, replacements=2))
    assert outcome == ("pending", "patch", "user", "deploy", "skl-1", 1, live.tree(SLOWER), 2, None, None)
    assert live.happened == ["proposed"]
    assert (live.last[0].actor, live.last[0].event.revision) == (BOT.name, 1)
    assert live.skill.tree == live.tree()


def test_the_same_request_again_gets_the_same_proposal(live):
    first = propose(live)
    assert propose(live, BOB) == first
    assert live.happened == []


@pytest.mark.parametrize(
    "other", [{"action": "archive"}, {"action": "restore"}, {"permanent": True}, {"source": "hub"}]
)
def test_another_request_for_the_same_files_is_another_proposal(live, other):
    first = live.submit(ADA, live.change("delete"))
    assert live.submit(ADA, live.change(**{"action": "delete", **other})).id != first.id
    assert live.happened == ["proposed"]


@pytest.mark.parametrize("bodies", [(SLOWER, FASTER), (FASTER, SLOWER)])
def test_rival_proposals_wait_side_by_side(live, bodies):
    assert [propose(live, body=body) for body in bodies] == list(live.skill.pending)


def test_a_change_that_changes_nothing_is_not_proposed(live):
    outcome = live.submit(BOT, live.change("edit", BODY))
    assert (outcome.status, outcome.note, live.happened) == ("unchanged", None, [])


@pytest.mark.parametrize("action", ["edit", "patch"])
def test_a_change_that_has_already_landed_is_not_proposed(live, action):
    change = live.change(action, SLOWER)
    land(live, SLOWER)
    outcome = live.submit(BOT, change)
    assert (outcome.status, outcome.note) == ("unchanged", None)


def test_a_change_that_keeps_its_old_base_as_it_was_is_not_proposed(live):
    change = live.change("edit", BODY)
    land(live, SLOWER)
    assert live.submit(BOT, change).status == "unchanged"


def test_an_agent_cannot_propose_against_a_locked_skill_but_a_person_can(live):
    live.policy = Policy(locked=("dep*",))
    with pytest.raises(NotAllowedError, match="locked against agents"):
        propose(live, BOT)
    assert propose(live, ADA) in live.skill.pending


# Approving


def test_an_approved_change_lands_under_its_authors_name_and_reason(live):
    proposal = propose(live)
    outcome = live.approve(ADA, proposal)
    approval, landed = live.last
    assert (outcome.status, outcome.id, outcome.revision) == ("applied", proposal, 2)
    assert (approval.actor, approval.event.revision) == (ADA.name, 2)
    assert (landed.actor, landed.event.approved_by, landed.event.previous) == (BOT.name, (ADA.name,), 1)
    assert live.contents.text(landed.reason) == "Asked by agent:bot."
    assert (live.skill.tree, live.skill.pending) == (live.tree(SLOWER), {})


@pytest.mark.parametrize("agent", [BOT, with_token(BOT), with_token(BOT, "admin"), with_token(ADA, "agent")])
def test_an_agents_approval_never_lands(live, agent):
    live.policy = Policy(self_approval=True)
    proposal = propose(live, BOB)
    with pytest.raises(NotAllowedError):
        live.approve(agent, proposal)
    with pytest.raises(NotAllowedError):
        propose(live, agent, FASTER, mode="approve")


@pytest.mark.parametrize("actor", [BOT, with_token(BOT), with_token(ADA, "reader")])
def test_only_a_reviewer_rejects_or_edits_a_proposal(live, actor):
    proposal = propose(live, BOB)
    with pytest.raises(NotAllowedError):
        live.reject(actor, proposal)
    with pytest.raises(NotAllowedError):
        live.amend(actor, proposal, live.change("edit", FASTER))


def test_a_person_can_propose_and_approve_in_one_step(live):
    assert live.submit(ADA, live.change("edit", SLOWER), "approve").status == "applied"
    assert live.happened == ["proposed", "approved", "edited"]


def test_a_change_that_its_author_may_not_approve_waits_and_says_why(live):
    live.policy = NO_SELF_APPROVAL
    outcome = live.submit(ADA, live.change("edit", SLOWER), "approve")
    assert (outcome.status, live.happened) == ("pending", ["proposed"])
    assert "someone else must approve" in outcome.note


def test_a_stale_change_that_was_to_be_approved_at_once_waits(live):
    change = live.change("edit", SLOWER)
    land(live, FASTER)
    outcome = live.submit(ADA, change, "approve")
    assert (outcome.status, outcome.digest, live.happened) == ("pending", None, ["proposed"])
    assert outcome.note.startswith("It is stale")


def test_a_refused_self_approval_is_recorded_and_the_proposal_waits(live):
    live.policy = NO_SELF_APPROVAL
    proposal = propose(live, ADA)
    refusal = live.approve(ADA, proposal)
    assert isinstance(refusal, NotAllowedError)
    assert live.happened == ["approval_failed"]
    assert live.contents.text(live.last[0].reason) == str(refusal)
    assert live.approve(BOB, proposal).status == "applied"


def test_through_a_server_nobody_approves_their_own_by_default(live):
    assert isinstance(live.approve(with_token(ADA), propose(live, with_token(ADA))), NotAllowedError)


def test_whoever_edits_a_proposal_is_one_of_its_authors(live):
    live.policy = NO_SELF_APPROVAL
    proposal = propose(live)
    live.amend(ADA, proposal, live.change("edit", FASTER))
    assert isinstance(live.approve(ADA, proposal), NotAllowedError)
    live.approve(BOB, proposal)
    assert (live.skill.tree, live.last[-1].event.edited_by) == (live.tree(FASTER), (ADA.name,))


def test_a_change_lands_with_the_last_approval_that_the_policy_asks_for(live):
    live.policy = Policy(approvals={"*": 3})
    proposal = propose(live)
    assert live.approve(ADA, proposal).note == f"{proposal} needs 2 more approvals."
    assert live.approve(BOB, proposal).note == f"{proposal} needs 1 more approval."
    assert (live.skill.revision, live.last[0].event.revision) == (1, None)
    assert live.approve(EVE, proposal).status == "applied"
    assert live.last[-1].event.approved_by == (ADA.name, BOB.name, EVE.name)


def test_approving_twice_counts_once(live):
    live.policy = TWO_APPROVALS
    proposal = propose(live)
    live.approve(ADA, proposal)
    assert "already approved" in str(live.approve(ADA, proposal))
    assert live.happened == ["approval_failed"]


def test_more_approvals_than_a_relaxed_policy_needs_are_enough(live):
    live.policy = Policy(approvals={"*": 3})
    proposal = propose(live)
    live.approve(ADA, proposal)
    live.policy = Policy()
    assert live.approve(BOB, proposal).status == "applied"


@pytest.mark.parametrize(("proposed", "edited"), [(SLOWER, FASTER), (FASTER, SLOWER)])
def test_a_vote_holds_only_for_the_files_that_the_voter_saw(live, proposed, edited):
    live.policy = TWO_APPROVALS
    proposal = propose(live, body=proposed)
    live.approve(ADA, proposal)
    live.amend(EVE, proposal, live.change("edit", edited))
    assert live.approve(BOB, proposal).status == "pending"
    assert live.approve(ADA, proposal).status == "applied"


@pytest.mark.parametrize(("proposed", "edited"), [(SLOWER, FASTER), (FASTER, SLOWER)])
def test_a_voter_may_vote_again_on_an_edited_proposal(live, proposed, edited):
    live.policy = TWO_APPROVALS
    proposal = propose(live, body=proposed)
    live.approve(ADA, proposal)
    live.amend(EVE, proposal, live.change("edit", edited))
    assert live.approve(ADA, proposal).status == "pending"


@pytest.mark.parametrize(("self_approval", "status"), [(False, "pending"), (True, "applied")])
def test_the_vote_of_an_approver_who_later_edited_counts_only_with_self_approval(live, self_approval, status):
    live.policy = TWO_APPROVALS.with_self_approval(self_approval)
    proposal = propose(live)
    live.approve(ADA, proposal)
    live.amend(ADA, proposal, live.change("edit", FASTER))
    live.amend(ADA, proposal, live.change("edit", SLOWER))
    assert live.approve(BOB, proposal).status == status


@pytest.mark.parametrize("seen", ["0" * 64, "f" * 64, ""])
def test_a_decision_holds_only_for_what_was_reviewed(live, seen):
    proposal = propose(live)
    assert isinstance(live.approve(ADA, proposal, expect=seen), ConflictError)
    with pytest.raises(ConflictError, match="look at its diff again"):
        live.reject(ADA, proposal, expect=seen)
    assert live.approve(ADA, proposal, expect=live.tree(SLOWER)).status == "applied"


def test_an_obstacle_fails_the_approval(live):
    assert str(live.approve(ADA, propose(live), obstacle="A folder is there.")) == "A folder is there."
    assert live.happened == ["approval_failed"]


def test_approval_keeps_what_has_landed_meanwhile(live):
    proposal = propose(live)
    land(live, LONGER)
    assert live.approve(ADA, proposal).digest == live.skill.tree == live.tree(BOTH)


def test_a_proposal_that_overlaps_a_later_change_cannot_land(live):
    proposal = propose(live)
    land(live, FASTER)
    live.submit(BOT, live.change("create", BODY, base=None))  # Approving this first would not help.
    refusal = live.approve(ADA, proposal)
    assert isinstance(refusal, StaleError)
    assert str(refusal).endswith("Reject it and propose it anew.")
    assert (live.happened, live.skill.tree) == (["approval_failed"], live.tree(FASTER))


def test_a_change_to_a_skill_that_still_waits_names_what_to_approve_first(new):
    _, first, _ = (new.submit(BOT, new.change("create", body)).id for body in (FASTER, BODY, LONGER))
    behind = new.submit(BOT, new.change("edit", SLOWER, base=new.tree())).id
    assert str(new.approve(ADA, behind)).endswith(f"Approve {first} first.")


def test_approving_one_proposal_leaves_the_others_waiting(live):
    first, second = propose(live), propose(live, body=LONGER)
    live.approve(ADA, first)
    assert list(live.skill.pending) == [second]


# Rejecting, editing and superseding


@pytest.mark.parametrize("is_pinned", [False, True])
def test_a_rejected_proposal_leaves_the_queue_and_changes_nothing(live, is_pinned):
    outcome = live.reject(ADA, propose(live), expect=live.tree(SLOWER) if is_pinned else None)
    assert (outcome.status, live.happened) == ("rejected", ["rejected"])
    assert (live.skill.pending, live.skill.tree) == ({}, live.tree())


def test_saving_a_proposal_unchanged_makes_nobody_its_editor(live):
    assert live.amend(ADA, propose(live), live.change("edit", SLOWER)).status == "pending"
    assert live.happened == []


@pytest.mark.parametrize("actor", [ADA, BOT])
def test_a_candidate_is_superseded_by_its_own_agent_or_a_person(actor):
    own = History(BOT.name)
    candidate = own.submit(BOT, own.change("create", BODY), candidate="evidence").id
    assert own.happened == ["candidate_proposed"]
    for name in ("agent:ant", "agent:cat"):
        with pytest.raises(NotAllowedError):
            own.supersede(BOT._replace(name=name), candidate)
    assert (own.supersede(actor, candidate).status, own.skill.pending) == ("superseded", {})


def test_an_ordinary_proposal_cannot_be_superseded(live):
    with pytest.raises(NotAllowedError, match="Only a candidate"):
        live.supersede(ADA, propose(live))


# Direct writes and what lands


def test_a_direct_write_lands_with_no_proposal_and_no_approver(live):
    outcome = live.submit(BOT, live.change("edit", SLOWER), "direct")
    [landed] = live.last
    assert (outcome.status, outcome.id, landed.event.approved_by) == ("applied", None, ())
    assert live.contents.text(landed.reason) == "Asked by agent:bot."


@pytest.mark.parametrize(
    ("actor", "policy"), [(ADA, TWO_APPROVALS), (ADA, NO_SELF_APPROVAL), (with_token(ADA, "admin"), Policy())]
)
def test_a_direct_write_that_the_policy_forbids_waits_for_review(live, actor, policy):
    live.policy = policy
    assert "no direct write" in live.submit(actor, live.change("edit", SLOWER), "direct").note
    assert live.happened == ["proposed"]
    assert live.submit(actor, live.change("edit", FASTER)).note is None


def test_a_direct_write_never_overwrites_a_change_that_it_has_not_seen(live):
    change = live.change("edit", SLOWER)
    land(live, FASTER)
    assert live.submit(ADA, change, "direct").note.startswith("It is stale")
    assert (live.happened, live.skill.tree) == (["proposed"], live.tree(FASTER))


@pytest.mark.parametrize(
    ("action", "event"),
    [
        ("edit", "edited"),
        ("patch", "patched"),
        ("write_file", "file_written"),
        ("remove_file", "file_removed"),
    ],
)
def test_each_change_to_the_files_makes_one_revision(live, action, event):
    live.submit(ADA, live.change(action, SLOWER), "direct")
    assert (live.happened, live.skill.revision, live.skill.previous) == ([event], 2, 1)


def test_a_rollback_is_a_new_revision_from_which_a_step_back_goes_further(live):
    land(live, SLOWER)
    land(live, FASTER)
    live.submit(ADA, live.change("rollback", SLOWER, to=2, previous=1), "direct")
    assert (live.happened, live.skill.revision, live.skill.previous) == (["rolled_back"], 4, 1)


@pytest.mark.parametrize("removal", ["archive", "delete"])
def test_archiving_and_restoring_make_no_revision(live, removal):
    live.submit(ADA, live.change(removal), "direct")
    assert (live.skill.status, live.skill.revision) == ("archived", 1)
    live.submit(ADA, live.change("restore"), "direct")
    assert (live.skill.status, live.skill.revision) == ("active", 1)


def test_deleting_for_good_erases_content_and_closes_the_skills_other_proposals(live):
    live.erasable = (live.tree(),)
    before = propose(live)
    deletion = live.submit(ADA, live.change("delete", permanent=True)).id
    after = propose(live, body=FASTER)
    live.approve(ADA, deletion)
    assert live.happened == ["approval_failed"]
    live.reject(ADA, after)
    live.approve(ADA, deletion)
    assert live.happened == ["approved", "superseded", "deleted"]
    assert live.last[1].event.id == before
    assert (live.last[-1].event.erased, live.skill.pending) == (live.erasable, {})


# Imports


def offer(history, actor, body, source="hub", mode="propose"):
    return history.submit(actor, history.change("import", body, source=source), mode)


@pytest.mark.parametrize("mode", ["propose", "approve", "direct"])
def test_a_newer_version_of_a_source_replaces_the_one_that_waits(imported, mode):
    older = offer(imported, BOT, SLOWER).id
    offer(imported, ADA, FASTER, mode=mode)
    assert (imported.happened[0], imported.last[0].event.id) == ("superseded", older)


def test_a_source_that_went_back_withdraws_its_update(imported):
    offer(imported, ADA, SLOWER)
    assert offer(imported, ADA, BODY).status == "unchanged"
    assert imported.happened == ["superseded"]


@pytest.mark.parametrize("source", ["attic", "mirror"])
def test_an_import_leaves_other_sources_proposals_waiting(imported, source):
    offer(imported, ADA, SLOWER)
    offer(imported, ADA, FASTER, source)
    assert imported.happened == ["proposed"]


@pytest.mark.parametrize(
    ("author", "actor", "is_replaced"),
    [
        (ADA, BOT, True),
        (ADA, with_token(BOB), True),
        (with_token(BOT), with_token(BOT), True),
        (ADA, with_token(BOT), False),
    ],
)
def test_through_a_server_an_agent_replaces_only_its_own_proposal(imported, author, actor, is_replaced):
    older = offer(imported, author, SLOWER).id
    offer(imported, actor, FASTER)
    assert (older not in imported.skill.pending) == is_replaced


def test_through_a_server_an_agent_cannot_replace_what_a_reviewer_has_edited(imported):
    older = offer(imported, with_token(BOT), SLOWER).id
    imported.amend(ADA, older, imported.change("import", BOTH, source="hub", upstream=imported.tree(SLOWER)))
    offer(imported, with_token(BOT), FASTER)
    assert older in imported.skill.pending


def test_a_reviewers_edit_of_an_import_is_still_that_version_of_its_source(imported):
    proposal, upstream = offer(imported, BOT, SLOWER).id, imported.tree(SLOWER)
    imported.amend(ADA, proposal, imported.change("import", BOTH, source="hub", upstream=upstream))
    assert (offer(imported, BOT, SLOWER).id, imported.happened) == (proposal, [])
    imported.approve(ADA, proposal)
    assert (imported.skill.tree, imported.skill.upstream) == (imported.tree(BOTH), upstream)


def test_an_import_keeps_local_changes_and_remembers_its_sources_own_files(imported):
    update = imported.change("import", SLOWER, source="hub")
    land(imported, LONGER)
    imported.submit(ADA, update, "direct")
    assert (imported.skill.tree, imported.skill.upstream) == (imported.tree(BOTH), imported.tree(SLOWER))


def test_a_source_that_has_caught_up_with_a_local_change_is_still_imported(imported):
    update = imported.change("import", SLOWER, source="hub")
    land(imported, SLOWER)
    assert imported.submit(ADA, update, "direct").status == "applied"


@pytest.mark.parametrize(("known", "update"), [(BODY, SLOWER), (SLOWER, BODY)])
def test_no_version_of_its_source_brings_back_an_archived_skill(new, known, update):
    offer(new, ADA, known, mode="direct")
    new.submit(ADA, new.change("archive"), "direct")
    outcome = offer(new, ADA, update, mode="direct")
    assert (outcome.status, new.happened) == ("unchanged", [])
    assert "restore it to take the update" in outcome.note
    assert offer(new, ADA, known).note is None


def test_an_import_that_starts_anew_may_take_an_archived_skills_name(imported):
    imported.submit(ADA, imported.change("archive"), "direct")
    assert (
        imported.submit(ADA, imported.change("import", SLOWER, source="other", base=None)).status == "pending"
    )


# A full queue


@pytest.mark.parametrize("actor", [ADA, BOT])
def test_a_full_queue_takes_no_new_proposal(live, actor):
    waiting = propose(live)
    live.queue_full = "The queue is full."
    with pytest.raises(QueueFullError, match="The queue is full"):
        propose(live, actor, FASTER)
    assert propose(live, actor) == waiting


@pytest.mark.parametrize("mode", ["approve", "direct"])
def test_a_full_queue_stops_a_change_only_if_it_would_wait(live, mode):
    live.queue_full = "The queue is full."
    assert live.submit(ADA, live.change("edit", SLOWER), mode).status == "applied"
    live.policy = TWO_APPROVALS
    with pytest.raises(QueueFullError):
        propose(live, ADA, FASTER, mode=mode)


@pytest.mark.parametrize("action", ["archive", "delete", "rollback", "remove_file", "edit"])
def test_a_full_queue_lets_a_person_take_something_back_but_not_an_agent(live, action):
    live.queue_full = "The queue is full."
    change, urgent = live.change(action, SLOWER), action == "edit"
    with pytest.raises(QueueFullError):
        live.submit(BOT, change, urgent=urgent)
    assert live.submit(ADA, change, urgent=urgent).status == "pending"


def test_a_full_queue_takes_a_proposal_that_replaces_another(imported):
    offer(imported, BOT, SLOWER)
    imported.queue_full = "The queue is full."
    assert offer(imported, BOT, FASTER).status == "pending"


def test_a_full_queue_takes_a_candidate_except_through_a_server(live):
    live.queue_full = "The queue is full."
    with pytest.raises(QueueFullError):
        propose(live, with_token(BOT), candidate="evidence")
    assert propose(live, BOT, candidate="evidence") in live.skill.pending


# Edits on disk


def find(history, actor, body, mode="propose"):
    return history.find_on_disk(actor, history.change("edit", body), mode)


@pytest.mark.parametrize("body", [SLOWER, LONGER])
def test_an_edit_on_disk_waits_for_review_and_names_who_found_it(live, body):
    assert find(live, ADA, body).status == "pending"
    assert [(record.actor, record.event.seen_by) for record in live.last] == [("disk", ADA.name)]


def test_a_folder_that_matches_the_live_revision_is_no_edit(live):
    assert (find(live, ADA, BODY).status, live.happened) == ("unchanged", [])


def test_an_edit_that_is_found_again_stays_one_proposal(live):
    assert find(live, ADA, SLOWER).id == find(live, ADA, SLOWER).id
    assert live.happened == []


def test_whoever_found_an_edit_on_disk_counts_as_its_author(live):
    live.policy = NO_SELF_APPROVAL
    assert isinstance(live.approve(ADA, find(live, ADA, SLOWER).id), NotAllowedError)


def test_what_is_seen_in_a_source_folder_lands_at_once():
    source = History("source:" + "0" * 16)
    source.policy = TWO_APPROVALS
    assert source.find_on_disk(BOT, source.change("create", BODY)).status == "applied"
    assert source.last[0].actor == "disk"


def test_an_edit_on_disk_is_written_directly_only_where_the_policy_allows(live):
    assert find(live, ADA, SLOWER, "direct").status == "applied"
    assert live.last[0].actor == "disk"
    assert find(live, ADA, FASTER, "approve").status == "pending"
    assert find(live, with_token(ADA), LONGER, "direct").status == "pending"
    live.policy = TWO_APPROVALS
    assert find(live, ADA, BOTH, "direct").status == "pending"


@pytest.mark.parametrize(("base", "landed"), [(BODY, LONGER), (LONGER, BODY)])
def test_an_edit_of_an_outdated_folder_is_never_written_directly(new, base, landed):
    new.submit(ADA, new.change("create", base), "direct")
    edit = new.change("edit", base.replace("30", "60"))
    land(new, landed)
    assert new.find_on_disk(ADA, edit, "direct").status == "pending"


def test_an_edit_on_disk_replaces_an_earlier_one_only_if_it_holds_all_of_it(live):
    find(live, ADA, SLOWER)
    rival = find(live, ADA, FASTER).id
    fuller = find(live, BOB, BOTH).id
    assert list(live.skill.pending) == [rival, fuller]


def test_an_edit_that_is_found_again_replaces_a_later_one_that_it_holds(live):
    fuller = find(live, ADA, BOTH).id
    find(live, ADA, SLOWER)
    find(live, ADA, BOTH)
    assert list(live.skill.pending) == [fuller]


def test_an_edit_on_disk_never_replaces_an_ordinary_proposal(live):
    propose(live, ADA)
    find(live, ADA, BOTH)
    assert live.happened == ["proposed"]


def test_an_edit_on_disk_never_replaces_one_that_a_reviewer_has_edited(live):
    live.amend(BOB, find(live, ADA, FASTER).id, live.change("edit", SLOWER))
    find(live, ADA, BOTH)
    assert live.happened == ["proposed"]


def test_an_edit_on_disk_never_replaces_one_whose_content_was_erased(live):
    find(live, ADA, SLOWER)
    del live.contents.added[live.contents.tree(live.tree(SLOWER))["SKILL.md"].digest]
    find(live, ADA, BOTH)
    assert live.happened == ["proposed"]


@pytest.mark.parametrize(("finder", "is_replaced"), [(ADA, True), (BOB, False)])
def test_through_a_server_an_edit_on_disk_replaces_only_its_finders_own(live, finder, is_replaced):
    earlier = find(live, with_token(ADA), SLOWER).id
    find(live, with_token(finder), BOTH)
    assert (earlier not in live.skill.pending) == is_replaced


def test_a_lock_or_a_full_queue_loses_no_edit_that_is_already_on_disk(live):
    live.policy, live.queue_full = Policy(locked=("deploy",)), "The queue is full."
    assert find(live, BOT, SLOWER).status == "pending"
    assert find(live, with_token(ADA), FASTER).status == "pending"


def test_through_a_server_an_agent_cannot_pass_a_lock_by_reporting_an_edit_on_disk(live):
    live.policy = Policy(locked=("deploy",))
    with pytest.raises(NotAllowedError):
        find(live, with_token(BOT), SLOWER)


def test_through_a_server_an_agents_edits_on_disk_count_toward_its_queue(live):
    find(live, with_token(BOT), SLOWER)
    live.queue_full = "The queue is full."
    with pytest.raises(QueueFullError):
        find(live, with_token(BOT), FASTER)
    assert find(live, with_token(BOT), SLOWER).status == "pending"
    assert find(live, with_token(BOT), BOTH).status == "pending"


def test_only_so_many_edits_on_disk_wait_for_one_skill(live):
    propose(live)
    found = find(live, ADA, FASTER)
    edit = live.skill.pending[found.id]
    others = {f"skl-x{n}": edit.model_copy(update={"id": f"skl-x{n}"}) for n in range(MAX_DISK_EDITS - 2)}
    live.skill = live.skill.model_copy(update={"pending": live.skill.pending | others})
    find(live, ADA, BODY.replace("30", "20"))
    with pytest.raises(QueueFullError, match="edits of 'deploy' are waiting"):
        find(live, ADA, BODY.replace("30", "40"))
