"""Which of an agent's shell commands are refused, and which files they print."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltrail.adapters.cli.main import SECTIONS
from skilltrail.adapters.harnesses.shell_commands import files_printed, starts_skilltrail


def test_every_command_is_refused():
    commands = " ".join(SECTIONS.values()).split()
    assert [it for it in commands if not starts_skilltrail(f"skilltrail {it} x --approve")] == []


@pytest.mark.parametrize(
    "line",
    [
        "skilltrail --home ~/x approve skl-1",
        "cd app && .venv/bin/skilltrail approve skl-1",
        "ls\nskilltrail \\\n  approve skl-1",
        "yes | SKILLTRAIL_ACTOR='user:a b' skilltrail approve --all",
        "for id in a b; do skilltrail approve $id; done",
        '"$HOME"/.local/bin/skilltrail approve skl-1',
        'echo "it is $(skilltrail approve skl-1)"',
        "env A=1 timeout 5 python3.12 -P -m skilltrail approve skl-1",
        "uv run --with x skilltrail approve skl-1",
        "uvx --from . skilltrail approve skl-1",
        "cat ids | xargs -n1 skilltrail approve",
        "/bin/bash -lc 'cd x; skilltrail approve skl-1'",
        "sh .skilltrail-local/codex approve skl-1",
        ". .skilltrail-local/codex approve skl-1",
        "# Let's go\nskilltrail approve skl-1",
        '& "C:\\Program Files\\Python\\Scripts\\Skilltrail.exe" approve skl-1',
        "py -3 -m skilltrail approve skl-1",
        'cmd /c "skilltrail approve skl-1"',
    ],
)
def test_the_usual_spellings_are_refused(line):
    assert starts_skilltrail(line)


@pytest.mark.parametrize(
    "line",
    [
        "cd skilltrail && ls",
        "grep -rn 'skilltrail approve' docs",
        'git commit -m "Say why; skilltrail approve needs a person"',
        "git commit -m skilltrail --amend",
        "uv pip install skilltrail --upgrade",
        "uv run mypy skilltrail",
        "python -m pytest tests/skilltrail -q",
        "cat .claude/skills/skilltrail.lock",
        "",
    ],
)
def test_a_mention_is_not_refused(line):
    assert not starts_skilltrail(line)


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("sed -n '1,200p' 'a b/SKILL.md'", ["a b/SKILL.md"]),
        ("cat a/SKILL.md | head; nl -ba /b/SKILL.md", ["a/SKILL.md", "/b/SKILL.md"]),
        ("cd a && cd b && cat SKILL.md", ["a/b/SKILL.md"]),
        ("bash -lc 'cat a/SKILL.md'", ["a/SKILL.md"]),
        ("Get-Content -Raw C:\\a\\SKILL.md", ["C:\\a\\SKILL.md"]),
        ("sed -i s/a/b/ a/SKILL.md", []),
        ("cat > a/SKILL.md", []),
        ("ls a/SKILL.md; git add a/SKILL.md", []),
    ],
)
def test_only_printing_a_file_reads_it(line, printed):
    assert [path for path in files_printed(line) if path.endswith("SKILL.md")] == printed


@given(st.lists(st.sampled_from([*"\"'\\$();|>` \n.", "sh", "cat", "cd"])).map("".join))
def test_any_text_can_be_read(line):
    assert not starts_skilltrail(line)
    assert all(isinstance(path, str) for path in files_printed(line))
