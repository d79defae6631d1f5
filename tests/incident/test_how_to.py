"""docs/how-to/incident.md, run as it is written against a team's store."""

import re
import shlex
from pathlib import Path

from tests.support import BODY
from tests.team.places import environment, eventually

PAGE = (Path(__file__).parents[2] / "docs/how-to/incident.md").read_text("utf-8")
# What differs from one telling to the next.
VARYING = r"\d{4}-\d\d-\d\d(?: [\d:]{8}Z)?|worker1|laptop|/home/\S+|4121|\b8\b"


def steps():
    """Each command, with the lines that the page shows of its output."""
    for block in re.findall(r"(?ms)^```console\n(.*?)^```", PAGE):
        for step in block.split("$ skilltrail ")[1:]:
            command, *shown = step.splitlines()
            yield command, shown


def pattern_of(line):
    return ".+".join(map(re.escape, re.split(VARYING, " ".join(line.split()))))


def test_the_incident_is_answered_as_the_manual_says(remote, cli, monkeypatch):
    ada, author = remote.open("user:ada"), remote.open("agent:support")
    ada.approve(author.create("deploy", BODY).id)
    ada.approve(author.patch("deploy", "30 seconds", "0 seconds").id)
    remote.open("user:carol", "laptop").close()
    agent = remote.manager("agent:support", "worker")
    with agent.use("deploy", run_id="run-17") as use:
        use.fail()
    with agent.use("deploy", run_id="run-18"):
        pass
    eventually(lambda: len(ada.runs()) == 2 and "manager" in [it.kind for it in ada.holders("deploy")])

    for command, shown in steps():
        if shown and shown[0].startswith("No machine"):
            agent.reload()
            remote.open("user:carol", "laptop").close()
            eventually(lambda: not ada.holders("deploy@2"))
        actor = "user:bob" if "as another reviewer" in command else "user:ada"
        for name, value in environment(remote.settings(actor)).items():
            monkeypatch.setenv(name, value)
        command = re.sub(r"skl-\w+", lambda _: ada.pending()[0].id, command)
        ran = cli(*shlex.split(command, comments=True))
        assert ran.status == 0, ran.err
        printed = [" ".join(line.split()) for line in ran.out.splitlines()]
        for line in shown:
            assert any(re.fullmatch(pattern_of(line), it) for it in printed), (line, ran.out)
    assert ada.suspended() == []
