"""Times each tool and each MCP call, on a machine that holds the skills."""

from __future__ import annotations

import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from statistics import median

from mcp import Client, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.extensions.skills.types import LIST_SKILLS, ListSkillsRequestParams

from benchmarks.machine import Machine
from benchmarks.peer_jobs import timed
from skilltrail import SkillManager, skill_tools

ROUNDS = 9
Calls = dict[str, tuple[str, Callable[[int], dict[str, object]]]]


def tool_calls(names: Sequence[str], tasks: Sequence[str], caller: str) -> Calls:
    """By title: the tool, and its arguments in each round."""
    notes = {"action": "write_file", "file_path": f"references/{caller}.md", "file_content": "Notes."}
    return {
        "`skills_list`": ("skills_list", lambda n: {"offset": n}),
        "`skill_view`": ("skill_view", lambda n: {"name": names[n]}),
        "`skill_search`": ("skill_search", lambda n: {"query": tasks[n]}),
        "`skill_manage` create": (
            "skill_manage",
            lambda n: {"action": "create", "name": f"{caller}-{n}", "content": tasks[n]},
        ),
        "`skill_manage` write_file": ("skill_manage", lambda n: {"name": names[n], **notes}),
        "`skill_manage` pending": ("skill_manage", lambda _: {"action": "pending"}),
    }


def time_tools(machine: Machine, names: Sequence[str], tasks: Sequence[str]) -> dict[str, float]:
    with SkillManager(home=machine.home, store="local", approved_only=True) as manager:
        tools = skill_tools(manager, agent="bot")

        def call(tool: str, arguments: Callable[[int], dict[str, object]], number: int) -> None:
            if (answer := getattr(tools, tool)(**arguments(number))).startswith('{"success":false'):
                raise SystemExit(answer)

        calls = tool_calls(names, tasks, "tool")
        return {f"Tool {title}": timed(partial(call, *it), range(ROUNDS)) for title, it in calls.items()}


async def time_mcp(machine: Machine, names: Sequence[str], tasks: Sequence[str]) -> dict[str, float]:
    """Round trips of the official client, over standard input and output."""
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "skilltrail", "mcp"], env=machine.variables, cwd=machine.work
    )
    started = time.perf_counter()
    async with Client(server, extensions=[SkillsClientExtension()]) as client:
        figures = {"MCP: start the server and connect": 1000 * (time.perf_counter() - started)}
        skills = client.extension(SkillsClientExtension)

        async def call(tool: str, arguments: Callable[[int], dict[str, object]], number: int) -> None:
            if (answer := await client.call_tool(tool, arguments(number))).is_error:
                raise SystemExit(answer.content)

        started = time.perf_counter()
        listed = (await skills.list_skills()).skills
        figures["MCP: the first `skills/list`, every page"] = 1000 * (time.perf_counter() - started)
        calls: dict[str, Callable[[int], Awaitable[object]]] = {
            **{title: partial(call, *it) for title, it in tool_calls(names, tasks, "mcp").items()},
            "`tools/list`": lambda _: client.session.list_tools(),
            "`resources/list`, a page": lambda _: client.session.list_resources(),
            "`resources/read`": lambda n: client.read_resource(f"skill://{names[n]}/SKILL.md"),
            "`skills/list`, a page": lambda _: client.request(LIST_SKILLS, ListSkillsRequestParams()),
            "`skills/get`": lambda n: skills.get_skill(listed[n % len(listed)].uri),
        }
        return figures | {f"MCP {title}": await _timed(it) for title, it in calls.items()}


async def _timed(call: Callable[[int], Awaitable[object]]) -> float:
    times = []
    for number in range(ROUNDS):
        started = time.perf_counter()
        await call(number)
        times.append(time.perf_counter() - started)
    return 1000 * median(times)
