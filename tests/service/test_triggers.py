"""The finding that a name or a description loses example prompts, or takes those of other skills."""

import json

import pytest

from skilltrail.service.review.analyzer import ProposalAnalyzer

INVOICES = "Issue invoices, and chase late payments with reminders."
CHASE, ISSUE = "chase a late payment", "issue an invoice"
RIVAL = "Chase a late payment: reminders for any late payment that you must chase."


def add(repository, name, description, *prompts, fields=""):
    text = f"---\nname: {name}\ndescription: '{description}'\n{fields}\n---\nThe steps for {name}.\n"
    repository.create(name, text, approve=True)
    if prompts:
        evals = json.dumps([{"prompt": it} for it in prompts])
        repository.write_file(name, "evals/evals.json", evals, approve=True)


@pytest.fixture(autouse=True)
def library(repository):
    add(repository, "billing", INVOICES, CHASE, ISSUE)
    add(repository, "slides", "Create PowerPoint presentations.", fields="triggers:\n  - powerpoint deck")
    add(repository, "postgres-tuning", "Make it faster.", "postgres tuning")


@pytest.fixture
def triggers(repository):
    analyzer = ProposalAnalyzer(repository._library)

    def messages(proposal):
        return [
            it.message for it in analyzer.findings(repository.preview(proposal.id)) if it.kind == "trigger"
        ]

    return messages


def test_a_narrower_description_loses_a_prompt(repository, triggers):
    assert triggers(repository.edit("billing", description="Issue invoices.")) == [
        f'Going by words alone, it loses 1 of its example prompts: "{CHASE}" to no skill.'
    ]


def test_a_rewording_or_a_new_body_raises_nothing(repository, triggers):
    reworded = "Chases payments that are late by sending reminders, and issues invoices."
    assert triggers(repository.edit("billing", description=reworded)) == []
    assert triggers(repository.patch("slides", "The steps", RIVAL)) == []
    assert triggers(repository.archive("billing")) == []


def test_a_new_skill_or_a_wider_description_takes_a_prompt(repository, triggers):
    taken = f'Going by words alone, it takes 1 of other skills\' example prompts: "{CHASE}" from billing.'
    assert triggers(repository.create("late-payments", "Write.", description=RIVAL)) == [taken]
    assert triggers(repository.edit("slides", description=f"PowerPoint decks. {RIVAL}")) == [taken]


def test_neither_dropping_a_trigger_nor_the_body_hides_its_loss(repository, triggers):
    text = "---\nname: slides\ndescription: Present.\n---\nMake a PowerPoint deck.\n"
    [message] = triggers(repository.edit("slides", text))
    assert '"powerpoint deck" to no skill' in message


def test_a_move_loses_what_the_name_won(repository, triggers):
    [message] = triggers(repository.move("postgres-tuning", "speed"))
    assert '"postgres tuning" to no skill' in message
    assert triggers(repository.move("billing", "accounts")) == []


def test_a_skill_that_only_people_start_takes_nothing(repository, triggers):
    text = f"---\nname: late-payments\ndescription: '{RIVAL}'\ndisable-model-invocation: true\n---\nWrite.\n"
    assert triggers(repository.create("late-payments", text)) == []


def test_the_finding_follows_what_is_approved(repository, triggers):
    proposal = repository.create("late-payments", "Write.", description=RIVAL)
    removal = repository.remove_file("billing", "evals/evals.json")
    assert triggers(proposal)
    repository.approve(removal.id)
    assert triggers(proposal) == []


def test_diff_shows_the_prompt_as_one_safe_line(repository, cli):
    add(repository, "zoo", "Feed zebras.", "feed\n\x1b[2J zebras")
    ran = cli("diff", repository.edit("zoo", description="Count the giraffes.").id)
    assert '"feed <U+001B>[2J zebras" to no skill' in " ".join(ran.out.split())


def test_nothing_is_taken_from_a_suspended_skill(repository, triggers):
    proposal = repository.create("late-payments", "Write.", description=RIVAL)
    assert triggers(proposal)
    repository.suspend("billing")
    assert triggers(proposal) == []
