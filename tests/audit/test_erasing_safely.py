"""Erasing takes what was meant, keeps other people's work, and is not undone."""

from pathlib import Path

import pytest

from skilltrail.domain.errors import ConflictError
from tests.support import BODY, files_holding, skill_text, write_skill

LEAK = "hunter2hunter2"


def test_deleting_for_good_waits_for_what_its_reviewer_has_not_seen(repository, home):
    repository.create("deploy", BODY, approve=True)
    deletion = repository.delete("deploy", hard=True).id
    (home / "skills/deploy/notes.md").write_text("Mine.")
    with pytest.raises(ConflictError, match="would erase"):
        repository.approve(deletion)
    assert "would erase" in repository.delete("deploy", hard=True, approve=True).note
    repository.reject(repository.pending()[-1].id)
    later = repository.patch("deploy", "30", "60").id
    with pytest.raises(ConflictError, match=later):
        repository.approve(deletion)
    repository.reject(later)
    assert repository.approve(deletion).status == "applied"


@pytest.mark.parametrize("edit", [("30", "60"), (LEAK, f"{LEAK} for 60 days")])
def test_a_purge_keeps_the_rest_of_an_edit_on_disk(repository, cli, home, edit):
    text = skill_text("deploy", f"{BODY}\nUse {LEAK}.\n")
    repository.create("deploy", text, approve=True)
    repository.close()
    (home / "skills/deploy/SKILL.md").write_text(text.replace(*edit))
    Path("leak.txt").write_text(LEAK)
    assert cli("purge", "--text-file", "leak.txt", "--yes").status == 0
    assert files_holding(home, LEAK) == []
    repository.approve(repository.pending()[0].id)
    assert repository.files("deploy")["SKILL.md"].content.decode() == text.replace(*edit).replace(
        LEAK, "(erased)"
    )


def test_an_import_does_not_bring_back_a_purged_file(cli, home):
    write_skill("up", "deploy", files={"data.txt": LEAK})
    cli("import", "up", "--approve")
    assert cli("purge", "deploy", "data.txt", "--yes").status == 0
    write_skill("up", "deploy", BODY.replace("30", "60"))
    assert "data.txt was purged here" in cli("import", "up", "--approve", "--json").json[0]["message"]
    assert files_holding(home, LEAK) == []
    assert cli("import", "up", "--approve", "--allow-secrets", "--json").json[0]["status"] != "failed"
