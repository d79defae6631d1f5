"""The reviewer that the learning tests share."""

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

STEPS = ["get_pr", "read_file", "comment"]
SKILL, TOOL = "get-pr-then-comment", "get_pr_then_comment"
REVIEW = [("get_pr", {"number": 7}), ("read_file", {"path": "a.py"}), ("comment", {"text": "Fine."})]
TOOLS = [
    {"name": "get_pr", "permissions": ["network"]},
    {"name": "read_file", "permissions": ["filesystem"]},
    {"name": "comment", "permissions": ["network"]},
]


def calls_of(steps):
    return [{"tool": tool, "input": {"place": place}, "succeeded": True} for place, tool in enumerate(steps)]


def observe_reviews(manager, times=5, steps=STEPS, agent="reviewer", succeeded=True):
    for number in range(times):
        assert manager.observe(agent, calls_of(steps), succeeded=succeeded, task=f"Review {number}")[
            "success"
        ]


def published(manager, pattern):
    events = []
    manager.bus.subscribe(pattern, events.append)
    return events


class Forge:
    """Tools that note what was done."""

    def __init__(self):
        self.done = []
        self.tools = [self.get_pr, self.read_file, self.comment, self.merge]

    def get_pr(self, number: int) -> str:
        self.done.append("get_pr")
        return "a.py"

    def read_file(self, path: str) -> str:
        self.done.append("read_file")
        return "print(1)"

    def comment(self, text: str) -> str:
        self.done.append("comment")
        return "posted"

    def merge(self) -> str:
        self.done.append("merge")
        return "merged"


def results_in(messages):
    return [part for message in messages for part in message.parts if isinstance(part, ToolReturnPart)]


class Script:
    """A model that makes the given calls in turn: `inner` inside a learned skill, `outer` elsewhere."""

    def __init__(self, outer=REVIEW, inner=REVIEW):
        self.offered, self.inner_requests = [], []

        def answer(messages, info):
            is_inner = "give_up_on_skill" in [tool.name for tool in info.output_tools]
            if is_inner:
                self.inner_requests.append(info)
            else:
                self.offered = [tool.name for tool in info.function_tools]
            calls = (inner if is_inner else outer)[len(results_in(messages)) :]
            return ModelResponse([ToolCallPart(*calls[0]) if calls else TextPart("Reviewed.")])

        self.model = FunctionModel(answer)
