"""A channel serves what was promoted to it, by every way of reading."""

import json
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from skilltrail import SkillManager, SkillRepository, SkillsManager, skill_tools
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, NotFoundError
from tests.support import BODY, files_holding, write_skill
from tests.team.conftest import ask


def revisions(skills):
    return {skill.name: skill.revision for skill in skills}


def test_a_manager_gets_the_promoted_text_and_files(staged, production):
    staged.edit("deploy", description="Ship it with zeppelins.", approve=True)
    production.reload()
    (offered,) = production.get_available_skills()
    assert ("Wait 30" in production.get_instructions("deploy"), production.skill_names) == (True, ["deploy"])
    assert ("Wait 30" in Path(offered.location).read_text(), offered.location in production.to_prompt()) == (
        1,
        1,
    )
    assert ("zeppelins" in production.to_prompt(), production.search("zeppelins")) == (False, [])
    assert "notes" not in production.to_prompt(["deploy", "notes"])


def test_only_a_promotion_or_its_rollback_moves_it(staged, production, cli):
    prompt = production.to_prompt()
    staged.patch("deploy", "60", "90", approve=True)
    proposal = cli("promote", "deploy@2", "--to", "production", "--json").json["id"]
    assert (production.reload()["changed"], production.to_prompt()) == ([], prompt)
    cli("approve", proposal)
    assert (production.reload()["changed"], revisions(production)) == (["deploy"], {"deploy": 2})
    assert "Wait 60" in Path(production.get_available_skills()[0].location).read_text()
    assert cli("channels").out.split() == [
        *("SKILL", "LATEST", "production"),
        *("deploy", "3", "2"),
        *("notes", "1", "-"),
    ]
    assert "+Wait 60" in cli("log", "--event", "promoted", "-n", "1", "--diff").out
    for left in ({"deploy": 1}, {}):
        cli("rollback", "deploy", "--channel", "production", "--approve")
        production.reload()
        assert revisions(production) == left
    assert (revisions(staged.active()), cli("verify").status) == ({"deploy": 3, "notes": 1}, 0)


def test_the_command_line_reads_the_channel(staged, cli, monkeypatch):
    (listed,) = cli("list", "--channel", "production", "--json").json
    assert (listed["revision"], files_holding(listed["path"], "Wait 30")) == (1, ["SKILL.md"])
    monkeypatch.setenv("SKILLTRAIL_CHANNEL", "production")
    assert cli("show", "deploy", "--json").json["revision"] == 1
    assert cli("export", "deploy", "--json").json["revision"] == 1
    assert cli("checkout", "copy", "--json").json["written"] == {"deploy": 1}
    assert cli("search", "write it down", "--json").json == []
    assert "not in the channel production" in cli("show", "notes").err
    assert len(cli("list", "--channel", "latest", "--json").json) == 2


def test_the_tools_read_the_channel(production):
    tools = skill_tools(production)
    assert json.loads(tools.skill_view("deploy"))["revision"] == 1
    patch = tools.skill_manage("patch", "notes", old_string="Write it up.", new_string="No.")
    for answer in (tools.skill_view("notes"), patch):
        assert "is not in the channel production" in json.loads(answer)["error"]


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_mcp_reads_the_channel(staged, anyio_backend):
    command = ["-m", "skilltrail", "mcp", "--channel", "production"]
    async with Client(
        StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    ) as client:
        (listed,) = (await client.list_resources()).resources
        assert "Wait 30" in (await client.read_resource(listed.uri)).contents[0].text
    assert [(use.revision, use.channel) for use in staged.uses()] == [(1, "production")]


def test_no_folder_gives_an_approved_skills_name_other_text(staged, production, home):
    staged.sync("latest")
    staged.sync("pinned", pin=True)
    for name in ("deploy", "notes", "own"):
        write_skill("named", name, "Unreviewed.")
        write_skill(".claude/skills", name, "Unreviewed.")
    production.discover(["named", "pinned", "latest", home / "skills"])
    assert revisions(production) == {"deploy": 1, "own": None}
    assert "Wait 30" in Path(production.get_skill("deploy").metadata.location).read_text()


def test_the_users_promoted_skill_serves_until_the_projects_is_promoted(staged, production):
    staged.init_project()
    staged.create("deploy", "The project's own.", approve=True)
    production.reload()
    assert "Wait 30" in production.get_instructions("deploy")
    assert b"Wait 30" in production.repository.files("deploy")["SKILL.md"].content
    assert production.repository.patch("deploy", "Tell", "Thank").scope == "user"
    staged.promote("deploy", "production", approve=True)
    production.reload()
    assert production.get_instructions("deploy") == "The project's own."


def test_a_misspelt_channel_is_named_with_the_right_ones(staged, cli, caplog):
    for arguments in (["list"], ["sync", "--to", "live"], ["publish", "out.git"]):
        assert "the channels in use are production" in cli(*arguments, "--channel", "prdo").err
    assert "prdo is a new channel" in cli("promote", "deploy", "--to", "prdo").err
    caplog.clear()
    SkillManager(channel="prdo").close()
    assert "No skill is promoted to the channel prdo" in caplog.text
    with pytest.raises(InvalidInputError, match="A channel is named"):
        SkillRepository(channel="../Production")


def test_uses_name_their_channel_and_stats_compares_the_revisions(staged, production, agent, cli):
    staged.sync("released", channel="production")
    for run in range(12):
        with production.use("deploy"), agent.use("deploy") as newer:
            if run % 4:
                newer.fail()
    with SkillsManager("released", actor="agent:whole") as whole:
        assert "Wait 30" in whole.load_full_skill("deploy")
    assert {(it["agent"], it["revision"], it["channel"]) for it in cli("uses", "--json").json} == {
        ("agent:bot", 1, "production"),
        ("agent:bot", 2, None),
        ("agent:whole", 1, "production"),
    }
    for arguments in ([], ["deploy"]):
        printed = cli("stats", *arguments).out
        assert "@1 (production)" in printed
        assert "deploy@2 succeeded in 3 of 12 uses (25%), against 12 of 12 uses (100%) for @1" in printed
    (compared,) = cli("stats", "deploy", "--json").json[0]["comparisons"]
    assert compared["latest_is_worse"]


def test_the_past_of_a_channel_is_what_it_served_then(staged, production):
    served = [(1, {}), (staged.trail.position(), {"deploy": 1})]
    for change, then in [
        (lambda: staged.rollback("deploy", channel="production", approve=True), {}),
        (lambda: staged.promote("deploy", "production", approve=True), {"deploy": 2}),
        (lambda: staged.rollback("deploy", approve=True), {"deploy": 3}),
        (lambda: staged.move("deploy", "ship", approve=True), {"ship": 4}),
        (lambda: staged.archive("ship", approve=True), {}),
        (lambda: staged.restore("ship", approve=True), {"ship": 4}),
    ]:
        change()
        production.reload()
        assert revisions(production) == then
        served.append((staged.trail.position(), then))
    for position, then in served:
        assert (
            revisions(production.at(position))
            == revisions(production.repository.at(position).active())
            == then
        )
    assert "Wait 30" in production.at(served[1][0]).get_instructions("deploy")
    assert staged.verify().ok


def test_verify_finds_a_channel_that_was_pointed_elsewhere_and_rebuild_mends_it(staged, production, cli):
    location = Path(production.get_available_skills()[0].location)
    staged._library.store.database.run("UPDATE promoted SET revision = 2")
    assert cli("verify", "--json").json["part"] == "view"
    location.unlink()
    cli("rebuild")
    assert (cli("verify").status, "Wait 30" in location.read_text()) == (0, True)


@pytest.fixture
def bound(server):
    """The settings of an agent whose token is bound to production, where `deploy` is behind."""
    ada, author = server.open("user:ada"), server.open("agent:author")
    ada.approve(author.create("deploy", BODY).id)
    ada.approve(author.promote("deploy", "production").id)
    ada.approve(author.patch("deploy", "30", "60").id)
    ada.approve(author.create("notes", "Write it down.").id)
    _, secret = ada.tokens.issue("agent:bot", "agent", channel="production")
    return {"home": server.home.with_name("far"), "store": server.store, "token": secret}


def test_a_bound_token_is_served_its_channel_and_cannot_choose(server, bound, monkeypatch):
    with SkillRepository(**bound) as repository:
        assert revisions(repository.active()) == revisions([repository.find("deploy")]) == {"deploy": 1}
        assert revisions(repository.search("build the image")) == {"deploy": 1}
        assert "Wait 30" in SkillManager(repository=repository).get_instructions("deploy")
        with pytest.raises(NotFoundError, match="not in the channel"):
            repository.files("notes")
        assert repository.sync("live")[0].channel == "production"
        for choose in (
            lambda: repository.sync("live", channel="latest"),
            lambda: repository.sync("held", only=["deploy@2"]),
            lambda: repository.publish("out.git", channel="staging"),
        ):
            with pytest.raises(NotAllowedError, match="bound to the channel production"):
                choose()
    assert [
        it for it in (".", bound["home"]) for path in files_holding(it, "Wait 60") if "SKILL" in path
    ] == []
    assert [(use.revision, use.channel) for use in server.open("user:ada").uses()] == [(1, "production")]
    monkeypatch.setenv("SKILLTRAIL_CHANNEL", "staging")
    with pytest.raises(NotAllowedError, match="bound to the channel production"):
        SkillRepository(**bound)


def test_the_servers_api_serves_a_bound_token_its_channel(server, bound):
    def get(path):
        return ask(server, bound["token"], "GET", path)

    assert [(it["name"], it["revision"]) for it in get("/v1/skills").json["skills"]] == [("deploy", 1)]
    assert ("Wait 30" in get("/v1/skills/deploy").text, get("/v1/skills/notes").status) == (True, 404)
    edit = {"type": "edit", "name": "deploy", "content": BODY.replace("Tell", "Thank")}
    ask(server, bound["token"], "POST", "/v1/commands", {"commands": [edit]})
    ada = server.open("user:ada")
    ada.approve("deploy")
    assert b"Wait 60 seconds.\nCheck the logs.\nThank" in ada.files("deploy")["SKILL.md"].content
    ada.suspend("deploy")
    assert (get("/v1/skills").json["skills"], get("/v1/skills/deploy").status) == ([], 404)


def test_a_promotion_reaches_another_machine(remote):
    ada, author = remote.open("user:ada"), remote.open("agent:author")
    ada.approve(author.create("deploy", BODY).id)
    far = SkillManager(repository=remote.open("agent:bot", "far", channel="production"))
    assert far.skill_names == []
    ada.approve(author.promote("deploy", "production").id)
    assert far.reload()["added"] == ["deploy"]
    assert "Wait 30" in Path(far.get_available_skills()[0].location).read_text()


def test_a_waiting_promotion_does_not_pass_to_a_new_skill_of_that_name(staged, production):
    promotion = staged.promote("notes", "production")
    staged.archive("notes", approve=True)
    staged.create("notes", "Another skill.", approve=True)
    assert staged.pending() == []
    assert [it.id for it in staged.history("notes") if it.event == "superseded"] == [promotion.id]
    production.reload()
    assert production.get_instructions("notes") is None


def test_a_waiting_promotion_outlasts_archiving_and_restoring(staged, production):
    promotion = staged.promote("notes", "production")
    staged.archive("notes", approve=True)
    staged.restore("notes", approve=True)
    staged.approve(promotion.id)
    production.reload()
    assert production.get_instructions("notes") == "Write it down."
