"""Five pull-request reviews, a candidate, its approval, and a sixth review in one call.

    python examples/learning_loop.py

It needs the `llm` extra, but no network and no key: scripts stand in for the models, and nothing is kept.
"""

from __future__ import annotations

import asyncio

from pydantic_ai import Agent, Tool
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.models.test import TestModel

from skilltrail import SkillManager

comments: list[str] = []


def get_pull_request(number: int) -> list[str]:
    """Lists the files that a pull request changes."""
    return ["app.py", "test_app.py"]


def get_file_contents(path: str) -> str:
    """Reads one file."""
    return f"# {path}"


def comment_on_issue(number: int, text: str) -> str:
    """Posts a comment."""
    comments.append(text)
    return "Posted."


TOOLS = [
    Tool(get_pull_request, metadata={"permissions": ["network"]}),
    Tool(get_file_contents, metadata={"permissions": ["filesystem"]}),
    Tool(comment_on_issue, metadata={"permissions": ["network"], "destructive": True}),
]
DRAFT = {
    "name": "review-pr",
    "description": "Reviews a pull request and posts one comment. Give it the pull request's number.",
    "prompt": "Fetch the pull request, read each file that it changes, and post one comment.",
}


def scripted_reviewer(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """Uses `review_pr` where that is on offer, as a real model would, and otherwise takes each step."""
    task = next(str(part.content) for part in messages[0].parts if part.part_kind == "user-prompt")
    number = int(task.split()[-1])
    plan = [
        ToolCallPart("get_pull_request", {"number": number}),
        ToolCallPart("get_file_contents", {"path": "app.py"}),
        ToolCallPart("get_file_contents", {"path": "test_app.py"}),
        ToolCallPart("comment_on_issue", {"number": number, "text": "Looks good."}),
    ]
    if any(tool.name == "review_pr" for tool in info.function_tools):
        plan = [ToolCallPart("review_pr", {"request": task})]
    remaining = plan[len(messages) // 2 :]
    return ModelResponse(remaining[:1] or [TextPart("Reviewed.")])


async def review(agent: Agent, number: int) -> None:
    result = await agent.run(f"Review pull request {number}")
    parts = [part for message in result.all_messages() for part in message.parts]
    print(f"Review {number}:", ", ".join(part.tool_name for part in parts if isinstance(part, ToolCallPart)))


async def main() -> None:
    drafter = TestModel(custom_output_args=DRAFT)
    with SkillManager(store=":memory:", actor="user:operator", learning_model=drafter) as manager:
        learning = manager.learning_capability("code-reviewer")
        agent = Agent(FunctionModel(scripted_reviewer), tools=TOOLS, capabilities=[learning])
        for number in range(1, 6):
            await review(agent, number)

        [candidate] = manager.candidates("code-reviewer")
        print(f"\nCandidate {candidate['id']}: {candidate['name']}")
        for field in ("constituents", "required_permissions", "is_destructive", "evidence"):
            print(f"  {field}: {candidate[field]}")
        print("Approved:", manager.approve(candidate["id"])["success"], end="\n\n")

        await review(agent, 6)
        print("Comments posted:", len(comments))


if __name__ == "__main__":
    asyncio.run(main())
