"""Markdown as HTML that runs nothing, loads nothing and hides little, with links between a skill's files."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode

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
_SKILL_FOLDER = r"^(?:\$\{?\w*SKILL_DIR\}?|\{baseDir\})/"
# Keeps a heading's id apart from those of the page itself.
_SECTION = "section-"


class FileLinks(NamedTuple):
    """The files that a text can link to."""

    # Of the file that the text is from.
    path: str = ""
    paths: frozenset[str] = frozenset()
    # Of the page that shows a file, without its `path` parameter.
    address: str = ""

    def to(self, target: str) -> str | None:
        """The address of the file that a text means, from its own folder or else from the skill's."""
        from_root = re.sub(_SKILL_FOLDER, "", target)
        for path in (posixpath.join(posixpath.dirname(self.path), target), from_root):
            if (path := posixpath.normpath(path)) in self.paths:
                return f"{self.address}{'&' if '?' in self.address else '?'}{urlencode({'path': path})}"
        return None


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
def rendered(text: str, links: FileLinks | None = None) -> Markup:
    """Markdown as safe HTML."""
    env = {"links": links or FileLinks(), "headings": Counter(), "in_link": False}
    return marked(_parser().render("\n".join(map(visible, text.split("\n"))), env))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False}, renderer_cls=_Renderer).enable(
        ["table", "strikethrough"]
    )
    # An entity can spell an unseen character, a link's definition is never shown, and an image loads.
    return parser.disable(["entity", "reference", "image"])


def _own_address(address: str, links: FileLinks) -> str | None:
    """Where a link to a heading or to another of the skill's files leads."""
    path, _, heading = address.partition("#")
    fragment = heading and f"#{_SECTION}{quote(unquote(heading).lower())}"
    if not path:
        return fragment
    page = links.to(unquote(path))
    return page and page + fragment


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], index: int, _: OptionsDict, env: EnvType) -> str:
        env["in_link"] = True
        address = str(tokens[index].attrs["href"])
        if address.lower().startswith(_FOLLOWED):
            return f'<a href="{escape(address)}" title="{escape(address)}" rel="noreferrer nofollow">'
        if own := _own_address(address, env["links"]):
            return f'<a href="{escape(own)}" title="{escape(address)}">'
        return f'<a title="{escape(address)}">'

    def link_close(self, _: Sequence[Token], __: int, ___: OptionsDict, env: EnvType) -> str:
        env["in_link"] = False
        return "</a>"

    def code_inline(self, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType) -> str:
        """Most skills name their files as code, not as links."""
        code = super().code_inline(tokens, index, options, env)
        address = not env["in_link"] and env["links"].to(tokens[index].content)
        return f'<a href="{escape(address)}">{code}</a>' if address else code

    def heading_open(self, tokens: Sequence[Token], index: int, _: OptionsDict, env: EnvType) -> str:
        """Gives it the name that GitHub would, since that is what authors link to."""
        name = re.sub(r"[^\w -]", "", tokens[index + 1].content.lower()).replace(" ", "-")
        earlier = env["headings"][name]
        env["headings"][name] += 1
        suffix = f"-{earlier}" if earlier else ""
        return f'<{tokens[index].tag} id="{_SECTION}{name}{suffix}">'

    def th_open(self, tokens: Sequence[Token], index: int, _: OptionsDict, __: EnvType) -> str:
        """The content policy forbids the style attribute that would align a cell."""
        side = str(tokens[index].attrs.get("style", "left")).removeprefix("text-align:")
        return f'<{tokens[index].tag} class="{side}">'

    td_open = th_open
