"""A skill's Markdown as HTML that runs nothing, loads nothing and hides as little as it can."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape

from skilltrail.adapters.web.filters import marked
from skilltrail.domain.text.display import visible

# So many characters render well within the time that a page may take.
_PART = 40_000
_FOLLOWED = ("https://", "http://", "mailto:")


def parts_of(text: str) -> list[str]:
    """A long text in pieces for a page each, cut at blank lines outside code."""
    parts: list[list[str]] = [[]]
    length, fence = 0, ""
    for line in text.split("\n"):
        if length > _PART and not (fence or line.strip()):
            parts.append([])
            length = 0
        parts[-1].append(line)
        length += len(line) + 1
        if (mark := re.match(r" *(`{3,}(?!.*`)|~{3,})", line)) and mark[1].startswith(fence):
            fence = "" if fence else mark[1]
    return ["\n".join(part) for part in parts]


@lru_cache(maxsize=64)
def rendered(text: str) -> Markup:
    """Markdown as safe HTML."""
    return marked(_parser().render("\n".join(map(visible, text.split("\n")))))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}, renderer_cls=_Renderer).enable(
        ["table", "strikethrough"]
    )
    # An entity can spell an unseen character, a link's definition is never shown, and an image loads.
    return parser.disable(["entity", "reference", "image"])


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], index: int, _: OptionsDict, __: EnvType) -> str:
        address = str(tokens[index].attrs["href"])
        if address.lower().startswith(_FOLLOWED):
            return f'<a href="{escape(address)}" title="{escape(address)}" rel="noreferrer nofollow">'
        return f'<a title="{escape(address)}">'

    def th_open(self, tokens: Sequence[Token], index: int, _: OptionsDict, __: EnvType) -> str:
        """The content policy forbids the style attribute that would align a cell."""
        side = str(tokens[index].attrs.get("style", "left")).removeprefix("text-align:")
        return f'<{tokens[index].tag} class="{side}">'

    td_open = th_open
