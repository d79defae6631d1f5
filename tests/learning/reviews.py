"""The reviewer that the learning tests share."""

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
