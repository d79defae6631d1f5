"""The reviewer's model."""

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from tests.learning.reviews import REVIEW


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
