"""Every question about the past is answered from the past, at any position."""

from skilltrail.domain.commands import Create
from tests.support import BODY

FOR_PEOPLE = "---\nname: notes\ndescription: Notes.\ndisable-model-invocation: true\n---\nWrite notes.\n"


def test_counts_scopes_and_channels_are_those_of_the_time(repository):
    def answers(then):
        skills = then._library.views.skills
        return (
            then.overview().approved,
            {it.key.name: it.channels for it in then.statistics()},
            then.shared_names(),
            skills.scopes(),
            skills.has_channel("production"),
            [sorted(skills.trees("user", channel)) for channel in (None, "production")],
            skills.for_people_only("user"),
        )

    steps = [
        lambda: repository.create("deploy", BODY, approve=True),
        lambda: repository.promote("deploy", "production", approve=True),
        lambda: repository.create("notes", FOR_PEOPLE, approve=True),
        lambda: repository._library.run(
            Create(scope="agent:bot", name="deploy", content=BODY, mode="approve")
        ),
        lambda: repository.archive("user/deploy", approve=True),
    ]
    moments = {0: answers(repository)}
    for step in steps:
        assert step().status == "applied"
        moments[repository.trail.position()] = answers(repository)
    assert {position: answers(repository.at(position)) for position in moments} == moments


def test_a_position_between_the_two_events_of_a_move_can_be_read(repository):
    repository.create("deploy", BODY, approve=True)
    repository.move("deploy", "ship", approve=True)
    then = repository.at(next(repository.history(event="moved_away")).position)

    assert (then.active(), then.trail.departures()) == ([], {})
    assert then.find("deploy").status == "moved"
