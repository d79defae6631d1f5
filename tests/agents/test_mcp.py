"""The official MCP client against the real server."""

import json
import os
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.shared.exceptions import MCPError
from mcp_types import ResourceListChangedNotification

from skilltrail.adapters.agents import mcp_server
from skilltrail.adapters.agents.mcp_server import build_server
from tests.agents.conftest import approve_folder, write_with
from tests.support import BODY, skill_text, write_skill

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def connect(repository, monkeypatch):
    monkeypatch.setattr(mcp_server, "POLL_SECONDS", 0.01)
    return lambda **options: Client(
        build_server(repository, "bot"), extensions=[SkillsClientExtension()], **options
    )


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    answer = json.loads(result.content[0].text)
    assert result.is_error is not answer["success"]
    return answer


async def listed(client):
    return {
        skill.name: skill for skill in (await client.extension(SkillsClientExtension).list_skills()).skills
    }


async def test_over_stdio_a_client_lists_reads_and_proposes(person):
    person.create_skill("deploy", BODY)
    command = ["-m", "skilltrail", "mcp", "--agent", "bot"]
    server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
    async with Client(server, extensions=[SkillsClientExtension()]) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        file = await client.extension(SkillsClientExtension).read_file((await listed(client))["deploy"])
        proposal = await use(client, "skill_manage", action="create", name="notes", content="Write it down.")
        assert not (await use(client, "skill_manage", action="approve", name=proposal["id"]))["success"]
        assert list(await listed(client)) == ["deploy"]
        with anyio.fail_after(30):
            async with client.listen(resources_list_changed=True) as changes:
                person.approve(proposal["id"])
                await anext(changes)
        assert (await use(client, "skill_view", name="notes"))["instructions"] == "Write it down."

    assert tools == ["skill_manage", "skills_list", "skill_view", "skill_search"]
    assert BODY.strip() in file.text
    assert person.history("notes")[0]["actor"] == "agent:bot"


async def test_a_client_from_before_subscriptions_is_told_of_changes_too(connect, person):
    told = anyio.Event()

    async def handle(message):
        if isinstance(message, ResourceListChangedNotification):
            told.set()

    async with connect(mode="legacy", message_handler=handle) as client:
        assert client.server_capabilities.resources.list_changed
        person.create_skill("deploy", BODY)
        with anyio.fail_after(30):
            await told.wait()
        assert [it.uri for it in (await client.list_resources()).resources] == ["skill://deploy/SKILL.md"]


async def test_a_subscriber_hears_when_its_skill_changes(connect, person):
    person.create_skill("deploy", BODY)
    async with (
        connect() as client,
        client.listen(resource_subscriptions=["skill://deploy/SKILL.md"]) as changes,
    ):
        before = (await listed(client))["deploy"].resources
        person.patch_skill("deploy", "30", "60")
        with anyio.fail_after(30):
            assert (await anext(changes)).uri == "skill://deploy/SKILL.md"
        assert (await listed(client))["deploy"].resources != before


async def test_every_file_arrives_with_the_bytes_that_were_approved(connect, cli, repository, tmp_path):
    files = {
        "SKILL.md": b"\xef\xbb\xbf" + skill_text("deploy").replace("\n", "\r\n").encode(),
        "assets/logo 1#é.png": b"\x89PNG\0\xff",
        "notes.txt": "wide".encode("utf-16"),
    }
    approve_folder(cli, write_skill(tmp_path, "deploy", files=files))
    seen = []
    repository.bus.subscribe("skill:invoked", seen.append)
    async with connect() as client:
        skills = client.extension(SkillsClientExtension)
        skill = (await skills.get_skill("skill://deploy/SKILL.md")).skill
        received = [(await skills.read_file(skill, it.uri)).content for it in skill.resources]
    assert sorted(received) == sorted(files.values())
    assert [(event["agent"], event["revision"]) for event in seen] == [("agent:bot", 1)]


async def test_a_skill_that_the_extension_refuses_breaks_no_other(connect, cli, tmp_path):
    write_skill(tmp_path / "s", "fine")
    write_skill(tmp_path / "s", "under_score")
    write_skill(tmp_path / "s", "colon", description="Use when: asked")
    write_with(tmp_path / "s", "numbers", "metadata:\n  version: 2")
    approve_folder(cli, tmp_path / "s")
    async with connect() as client:
        assert list(await listed(client)) == ["fine", "numbers"]
        with pytest.raises(MCPError, match="read it with skill_view"):
            await client.extension(SkillsClientExtension).get_skill("skill://colon/SKILL.md")
        assert (await use(client, "skill_view", name="colon"))["description"] == "Use when: asked"


async def test_a_skill_with_untidy_optional_fields_is_listed_and_served(connect, cli, tmp_path):
    folder = write_with(tmp_path, "untidy", "allowed-tools: [Read]\nmetadata:\n  version: 2")
    (folder / "a b#.md").write_text("Notes.")
    approve_folder(cli, folder)
    async with connect() as client:
        skills = client.extension(SkillsClientExtension)
        skill = (await skills.get_skill("skill://untidy/SKILL.md")).skill
        assert await listed(client) == {"untidy": skill}
        assert (await skills.read_file(skill)).content == (folder / "SKILL.md").read_bytes()
        assert (await skills.read_file(skill, "a b#.md")).text == "Notes."


async def test_only_approved_skills_that_models_may_use_are_served(connect, repository, person, here):
    write_skill(here / ".claude/skills", "source")
    repository._library.discovery.scan()
    repository.create("pending", BODY)
    person.create_skill("hidden", "---\ndescription: Deploy.\ndisable-model-invocation: true\n---\nDeploy.")
    async with connect() as client:
        assert (await listed(client), (await client.list_resources()).resources) == ({}, [])
        assert (await use(client, "skill_search", query="deploy"))["skills"] == []
        for name in ("source", "pending", "hidden"):
            patch = await use(
                client, "skill_manage", action="patch", name=name, old_string="W", new_string=""
            )
            assert "not found" in patch["error"]
            with pytest.raises(MCPError, match="not found"):
                await client.read_resource(f"skill://{name}/SKILL.md")


async def test_lists_come_in_pages_that_a_change_does_not_upset(connect, person, monkeypatch):
    monkeypatch.setattr(mcp_server, "PAGE", 2)
    for name in "abcde":
        person.create_skill(name, BODY)
    async with connect() as client:
        assert list(await listed(client)) == list("abcde")
        first = await client.list_resources()
        person.archive_skill("a")
        second = await client.list_resources(cursor=first.next_cursor)
    assert [[it.name for it in page.resources] for page in (first, second)] == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize("path", ["../deploy/SKILL.md", "%2e%2e/history.db", "missing.md", ""])
async def test_a_path_outside_a_skill_is_unknown(connect, person, path):
    person.create_skill("deploy", BODY)
    async with connect() as client:
        with pytest.raises(MCPError, match="has no file"):
            await client.read_resource(f"skill://deploy/{path}")


async def test_an_edit_keeps_what_landed_since_the_skill_was_viewed(repository, connect):
    repository.create("notes", BODY, approve=True)
    async with connect() as client:
        await use(client, "skill_view", name="notes")
        repository.patch("notes", "team.", "team.\nNever on Fridays.", approve=True)
        edit = await use(
            client, "skill_manage", action="edit", name="notes", content=BODY.replace("30", "60")
        )
    repository.approve(edit["id"])
    assert repository.files("notes")["SKILL.md"].content.endswith(
        b"Wait 60 seconds.\nCheck the logs.\nTell the team.\nNever on Fridays.\n"
    )


async def test_an_argument_that_a_tool_does_not_have_is_refused(repository, connect):
    repository.create("notes", BODY, approve=True)
    async with connect() as client:
        edit = await use(client, "skill_manage", action="edit", name="notes", content="X", path="assets/x")
    assert ("no argument 'path'" in edit["error"], repository.pending()) == (True, [])
