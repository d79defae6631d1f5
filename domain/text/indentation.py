"""Indenting a patch's new lines the way that the file indents the lines they replace."""

from __future__ import annotations

from itertools import accumulate

from skilltrail.domain.text.lines import find_changes


def indent_of(line: str) -> str:
    return line.removesuffix(line.lstrip())


def laid_out(old: list[str], found: list[str], new: list[str]) -> list[str]:
    """Lines that the patch leaves alone stay as the file has them; the others are indented to fit."""
    old_by_word, found_by_word = _by_first_word(old), _by_first_word(found)
    twins = {
        place: found[found_by_word[word]] for word, place in old_by_word.items() if word in found_by_word
    }
    indents = {indent_of(old[place]): indent_of(twin) for place, twin in reversed(twins.items())}

    def kept(place: int) -> str:
        twin = twins.get(place, "")
        is_same = len(twin.split()) == len(old[place].split())
        return twin if is_same else _reindented(old[place], indents)

    lines: list[str] = []
    done = 0
    for start, end, new_start, new_end in find_changes(old, new):
        lines += map(kept, range(done, start))
        for place, line in enumerate(new[new_start:new_end], start):
            replaces = min(place, end - 1)
            if (
                start < end
                and replaces in twins
                and line.strip()
                and indent_of(line) == indent_of(old[replaces])
            ):
                lines.append(indent_of(twins[replaces]) + line.lstrip())
            else:
                lines.append(_reindented(line, indents))
        done = end
    return [*lines, *map(kept, range(done, len(old)))]


def _by_first_word(lines: list[str]) -> dict[int, int]:
    """For each word that starts a line, by its number, the place of that line."""
    counts = accumulate((len(line.split()) for line in lines), initial=0)
    return {
        word: place for place, (word, line) in enumerate(zip(counts, lines, strict=False)) if line.strip()
    }


def _reindented(line: str, indents: dict[str, str]) -> str:
    """`indents` gives the file's indentation for each one that the patch was seen to use."""
    if not line.strip():
        return line
    indent = indent_of(line)
    if indent in indents:
        return indents[indent] + line.lstrip()
    levels = sorted(indents, key=len)
    nearest = max((level for level in levels if len(level) <= len(indent)), key=len, default=levels[0])
    if len(levels) > 1 and len(indents[levels[1]]) > len(indents[levels[0]]):
        step, file_step = len(levels[1]) - len(levels[0]), indents[levels[1]][len(indents[levels[0]]) :]
    elif "\t" in indents[nearest] and "\t" not in indent:
        step, file_step = len(nearest) // len(indents[nearest]) or 4, "\t"
    elif "\t" in nearest and " " in indents[nearest]:
        step, file_step = 1, indents[nearest][: len(indents[nearest]) // len(nearest)]
    else:
        step, file_step = 1, indent[-1:] or " "
    steps, odd = divmod(len(indent) - len(nearest), step or 1)
    if steps < 0:
        return indents[nearest][: steps * len(file_step)] + " " * odd + line.lstrip()
    return indents[nearest] + file_step * steps + " " * odd + line.lstrip()
