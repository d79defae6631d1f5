import shutil

import pytest

from tests.support import BODY, files_under, made_up_token, skill_text, write_skill


@pytest.fixture
def source(tmp_path):
    return tmp_path / "their skills"


def statuses(ran):
    return {result["name"]: result["status"] for result in ran.json}


def test_skills_come_in_whole_with_binary_files_and_modes(cli, source, home):
    folder = write_skill(source / "ops", "deploy", files={"fonts/a.ttf": b"\0\xff", "run.sh": "echo\r\n"})
    (folder / "run.sh").chmod(0o755)
    whole = files_under(folder)
    write_skill(folder / "node_modules", "junk")
    cli("import", source, "--approve")
    assert files_under(home / "skills/deploy") == whole


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("SKILL.md", skill_text("deploy").encode("utf-8-sig")),
        ("SKILL.md", skill_text("deploy").encode("utf-16")),
        ("SKILL.md", ("\n" + skill_text("deploy")).replace("\n", "\r\n").encode()),
        ("skill.md", skill_text("deploy").encode()),
    ],
    ids=["mark", "utf-16", "windows", "lowercase"],
)
def test_a_file_as_people_save_it_reads_the_same_and_keeps_its_bytes(cli, source, home, name, content):
    (source / "My Skill").mkdir(parents=True)
    (source / "My Skill" / name).write_bytes(content)
    cli("import", source, "--approve")
    assert [(s["name"], s["description"]) for s in cli("list", "--json").json] == [
        ("deploy", "Deploy the service.")
    ]
    assert files_under(home / "skills/deploy") == {name: (content, False)}
    assert cli("patch", "deploy", "30", "60", "--approve").status == 0


def test_one_bad_skill_never_stops_the_rest_and_is_named_with_its_cause(cli, source):
    causes = {
        "bare": (b"No frontmatter.", "frontmatter"),
        "unclosed": (b"---\nname: unclosed\n", "frontmatter"),
        "latin": (skill_text("latin", "Café").encode("latin-1"), "Unicode"),
        "listed": (b"---\ndescription:\n- a\n- b\n---\n", "description"),
        "leaky": (skill_text("leaky", made_up_token()).encode(), "credential"),
    }
    for name, (content, _) in causes.items():
        write_skill(source, name, files={"SKILL.md": content})
    write_skill(source, "good")

    ran = cli("import", source, "--approve", "--json")

    assert statuses(ran) == {"good": "imported", **dict.fromkeys(causes, "failed")}
    for name, (_, cause) in causes.items():
        assert any(str(source / name) in line and cause in line for line in ran.err.splitlines())


def test_what_is_not_live_stays_out_and_is_reported(cli, source, tmp_path, home):
    live = write_skill(source, "deploy")
    shutil.copytree(live, source / "deploy.bak")
    (source / "deploy.bak/SKILL.md").write_text(skill_text("deploy", "Old."))
    for place in ("pending", "skills_archive", ".hidden"):
        write_skill(source / place, "unapproved")
    (tmp_path / "private").write_text("private")
    (live / "link").symlink_to(tmp_path / "private")

    ran = cli("import", source, "--approve")

    assert files_under(home / "skills") == {"deploy/SKILL.md": (skill_text("deploy").encode(), False)}
    assert "deploy.bak" in ran.err
    assert "link links outside the skill" in ran.err


def test_without_approve_it_proposes_and_says_what_to_do_at_the_cap(cli, source, monkeypatch):
    monkeypatch.setenv("SKILL_MAX_PENDING", "2")
    for name in "abc":
        write_skill(source, name)
    ran = cli("import", source, "--json")
    assert statuses(ran) == {"a": "pending", "b": "pending", "c": "queue_full"}
    assert (ran.status, "--approve" in ran.err) == (1, True)
    assert set(statuses(cli("import", source, "--approve", "--json")).values()) == {"imported"}
    assert cli("pending", "--json").json == []


def test_importing_again_records_what_changed_and_what_is_gone(cli, source, home):
    for name in ("same", "changed", "gone"):
        write_skill(source, name, files={"docs/old.md": "Old."})
    cli("create", "mine", "--content", BODY, "--approve")
    cli("import", source, "--approve")
    (source / "changed/docs/old.md").unlink()
    shutil.rmtree(source / "gone")

    assert statuses(cli("import", source, "--json")) == {
        "changed": "pending",
        "same": "unchanged",
        "gone": "pending",
    }
    cli("approve", "changed", "gone")

    assert set(files_under(home / "skills")) == {
        "mine/SKILL.md",
        "changed/SKILL.md",
        "same/SKILL.md",
        "same/docs/old.md",
    }
    write_skill(source, "gone", files={"docs/old.md": "Old."})
    assert statuses(cli("import", source, "--approve", "--json"))["gone"] == "imported"


def test_importing_again_does_not_bring_back_what_a_person_archived(cli, source):
    cli("import", write_skill(source, "deploy"), "--approve")
    cli("archive", "deploy", "--approve")
    assert statuses(cli("import", source / "deploy", "--approve", "--json")) == {"deploy": "unchanged"}


def test_an_update_keeps_local_changes(cli, source):
    cli("import", write_skill(source, "deploy"), "--approve")
    cli("patch", "deploy", "30", "60", "--approve")
    cli("import", write_skill(source, "deploy", BODY.replace("team", "owner")), "--approve")
    assert "Wait 60 seconds.\nCheck the logs.\nTell the owner." in cli("show", "deploy").out


def test_an_update_that_overlaps_a_local_change_shows_the_conflict(cli, source):
    cli("import", write_skill(source, "deploy"), "--approve")
    cli("patch", "deploy", "30", "60", "--approve")
    ran = cli("import", write_skill(source, "deploy", BODY.replace("30", "90")), "--approve")
    assert "overlaps" in ran.err
    assert "Wait 60" in cli("show", "deploy").out
    assert (
        "Wait 60 seconds.\n=======\nWait 90" in cli("diff", "deploy", "--json").json["conflicts"]["SKILL.md"]
    )


def test_another_skill_of_the_same_name_is_not_replaced_unseen(cli, source):
    cli("import", write_skill(source / "one", "deploy"), "--approve")
    other = write_skill(source / "other", "deploy", "Unrelated.\n", description="Something else.")
    assert statuses(cli("import", other, "--approve", "--json")) == {"deploy": "pending"}


def test_a_conflict_is_shown_also_when_the_update_is_only_proposed(cli, source):
    cli("import", write_skill(source, "deploy"), "--approve")
    cli("patch", "deploy", "30", "60", "--approve")
    ran = cli("import", write_skill(source, "deploy", BODY.replace("30", "90")), "--json")
    assert statuses(ran) == {"deploy": "conflict"}
    assert "Wait 60 seconds.\n  =======\n  Wait 90 seconds." in ran.err


def test_skills_are_found_where_repositories_publish_them(cli, source):
    places = {
        "a": ".claude/skills",
        "b": "skills/.curated",
        "c": "plugins/x/skills",
        "d": "app/.agents/skills",
        "inner": "plugins/x/skills/c/.claude/skills",
    }
    for name, place in {**places, "old": ".backup/skills"}.items():
        write_skill(source / place, name)
    write_skill(source / ".codex/skills", "c")
    ran = cli("import", source, "--json")
    assert statuses(ran) == dict.fromkeys(places, "pending")
    left_out = [line.partition(": ")[0] for line in ran.err.splitlines()]
    assert left_out == [str(source / ".backup/skills/old"), str(source / ".codex/skills/c")]


def test_picking_skills_brings_only_those_and_archives_no_other(cli, source):
    for name in "abc":
        write_skill(source, name)
    assert set(statuses(cli("import", source, "--skill", "a,b", "--approve", "--json"))) == {"a", "b"}
    assert statuses(cli("import", source, "--skill", "c", "--approve", "--json")) == {"c": "imported"}
    assert len(cli("list", "--json").json) == 3


def test_a_misspelt_pick_imports_nothing_and_names_the_nearest(cli, source):
    write_skill(source, "deploy")
    ran = cli("import", source, "--skill", "deploy", "--skill", "deplyo")
    assert (ran.status, "'deploy'?" in ran.err, cli("pending", "--json").json) == (1, True, [])


def test_a_dry_run_foretells_the_import_and_records_nothing(cli, source, repository):
    for name in ("same", "changed", "clashing", "gone"):
        write_skill(source, name)
    cli("import", source, "--approve")
    cli("patch", "clashing", "30", "60", "--approve")
    for name in ("changed", "clashing", "new"):
        write_skill(source, name, BODY.replace("30", "90"))
    write_skill(source, "leaky", made_up_token())
    shutil.rmtree(source / "gone")
    position = repository._library.views.position()

    foretold = statuses(cli("import", source, "--approve", "--dry-run", "--json"))

    assert repository._library.views.position() == position
    assert foretold == statuses(cli("import", source, "--approve", "--json"))
    assert set(foretold.values()) == {"unchanged", "imported", "conflict", "archived", "failed"}


def test_a_source_that_is_empty_now_archives_nothing(cli, source):
    write_skill(source, "deploy")
    cli("import", source, "--approve")
    shutil.rmtree(source / "deploy")
    assert (cli("import", source, "--approve").status, len(cli("list", "--json").json)) == (1, 1)


def test_a_folder_dropped_in_the_write_path_is_taken_over_by_importing_it(cli, home):
    folder = write_skill(home / "skills", "deploy")
    cli("import", folder, "--approve")
    cli("patch", "deploy", "30", "60", "--approve")
    assert "60" in (folder / "SKILL.md").read_text()
