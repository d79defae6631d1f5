"""Input past a limit is refused by every way in, in a process with little memory and time."""

import gzip
import os
import signal
import sys
from pathlib import Path

import pytest

from skilltrail import SkillManager
from tests.faults.probes import apart, command
from tests.support import skill_text, write_skill

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")

MORE_MEMORY = 400 * 2**20
CPU_SECONDS = 10
# For what would block without using any time.
HANG_SECONDS = 60
LAUGHS = "a0: &a0 [lol, lol]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
FIELDS = {
    "aliases": (LAUGHS, "alias"),
    "brackets": ("a: " + "[" * 30_000 + "]" * 30_000, "nested"),
    "indentation": ("".join(f"{' ' * depth}a:\n" for depth in range(300)), "nested"),
    "length": ("a: " + "b" * 90_000, "65,536"),
}


def capped(work, *arguments):
    import resource

    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + MORE_MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    signal.alarm(HANG_SECONDS)
    work(*arguments)


def with_fields(fields):
    return skill_text("bad").replace("\n---\n", f"\n{fields}\n---\n")


def huge(path):
    path.unlink(missing_ok=True)
    with path.open("wb") as file:
        file.truncate(2**29)


def replaced(path, make):
    path.unlink()
    make(path)


def many_files(folder):
    for number in range(2_001):
        (folder / str(number)).touch()


def many_folders(folder):
    for number in range(8_002):
        (folder / str(number)).mkdir()


SPOILERS = {
    **{
        kind: (lambda it, fields=fields: (it / "SKILL.md").write_text(with_fields(fields)), cause)
        for kind, (fields, cause) in FIELDS.items()
    },
    "huge document": (lambda it: huge(it / "SKILL.md"), "bytes"),
    "pipe": (lambda it: replaced(it / "SKILL.md", os.mkfifo), "SKILL.md"),
    "device": (lambda it: replaced(it / "SKILL.md", lambda path: path.symlink_to("/dev/zero")), "SKILL.md"),
    "link to itself": (lambda it: replaced(it / "SKILL.md", lambda path: path.symlink_to(path)), "SKILL.md"),
}
# These spoil only support files, so the skill's text can still be served from its own folder.
TOO_MUCH = {
    "many folders": (many_folders, "8,000"),
    "huge file": (lambda it: huge(it / "data"), "bytes"),
    "many files": (many_files, "2,000 files"),
}


def is_refused_from_a_folder(kind):
    spoil, cause = (SPOILERS | TOO_MUCH)[kind]
    write_skill("source", "good")
    spoil(write_skill("source", "bad"))
    with SkillManager() as manager:
        manager.discover("source")
        assert manager.get_instructions("good")
        assert kind in TOO_MUCH or "bad" not in manager
        assert kind in TOO_MUCH or cause in str(manager.discovery_report()["skipped"])
    assert kind in TOO_MUCH or "bad" in command("lint source").out
    assert cause in command("import source --approve").err
    assert [skill["name"] for skill in command("list --json").json] == ["good"]


def is_undone_in_a_generated_folder(kind, home):
    assert command("create bad --content Text. --approve").status == 0
    (SPOILERS | TOO_MUCH)[kind][0](home / "skills/bad")
    with SkillManager() as manager:
        manager.reload()
        assert (manager.get_instructions("bad"), manager.list_pending()) == ("Text.", [])
    assert (verified := command("verify")).status == 0, verified
    # A purge looks through all that was set aside.
    assert kind != "huge file" or command("purge bad --yes").status == 0


@pytest.mark.parametrize("kind", SPOILERS | TOO_MUCH)
def test_a_folder_past_a_limit_is_refused_and_stops_no_other(kind):
    apart(capped, is_refused_from_a_folder, kind)


@pytest.mark.parametrize("kind", SPOILERS | TOO_MUCH)
def test_an_edit_on_disk_past_a_limit_is_undone(kind, home):
    apart(capped, is_undone_in_a_generated_folder, kind, home)


def text_is_refused():
    with SkillManager(write_approval=False) as manager:
        manager.create_skill("deploy", "a " * 20_000)
        for fields, cause in FIELDS.values():
            assert cause in manager.create_skill("bad", with_fields(fields))["error"]
        big = "a" * 2**25
        for answer in (
            manager.create_skill("bad", big),
            manager.create_skill(big, "Text."),
            manager.create_skill("bad", "Text.", big),
            manager.create_skill("bad", "Text.", description=big),
            manager.create_skill("bad", "Text.", reason=big),
            manager.edit_skill("deploy", big),
            manager.patch_skill("deploy", big, "b"),
            manager.patch_skill("deploy", "a", "b" * 50_000, replace_all=True),
            manager.write_file("deploy", "assets/a", big),
            manager.write_file("deploy", "assets/" + "a/" * 2**20 + "a", "Text."),
            manager.approve(big),
            manager.diff(big),
        ):
            assert len(answer["error"]) < 1_000
        assert len(manager.history()) == 1


def test_text_past_a_limit_is_refused_in_a_short_answer():
    apart(capped, text_is_refused)


def loops_and_bundles_are_passed_over():
    folder = write_skill("source", "good")
    for number in range(8):
        (folder / f"d{number}").mkdir()
        for other in range(8):
            (folder / f"d{number}/to{other}").symlink_to(f"../d{other}")
    Path("source/up").symlink_to("..")
    (bundles := Path("source/bundles")).mkdir()
    for kind, (fields, _) in FIELDS.items():
        (bundles / f"{kind}.yaml").write_text(f"skills: [good]\n{fields}")
    huge(bundles / "huge.yaml")
    os.mkfifo(bundles / "pipe.yaml")
    with SkillManager() as manager:
        manager.discover("source")
        assert (manager.skill_names, manager.bundle_names) == (["good"], [])
    assert command("import source --approve").status == 0


def test_link_loops_and_bundles_past_a_limit_stop_no_skill():
    apart(capped, loops_and_bundles_are_passed_over)


def other_files_are_refused():
    huge(Path("huge"))
    os.mkfifo("pipe")
    Path("deep").write_text("[" * 2**20)
    Path("bomb.gz").write_bytes(gzip.compress(b" " * 2**20) * 2_000)
    lines = ("observe --agent bot", "load", "import", "create bad --file")
    for line in (f"{line} {file}" for line in lines for file in ("huge", "/dev/zero", "deep", "bomb.gz")):
        assert ((ran := command(line)).status, len(ran.err.splitlines())) == (1, 1), (line, ran)
    assert command("import pipe").status == 1


def test_logs_backups_and_archives_past_a_limit_are_refused():
    apart(capped, other_files_are_refused)
