import io
import re
import zipfile

import pytest

from skilltrail.adapters.web.markdown import FileLinks, rendered
from skilltrail.adapters.web.skills.uses import UsesRow
from skilltrail.types import Counts
from tests.delivery.with_git import commit_all
from tests.support import BODY, write_skill
from tests.systems import names_unchecked

LINKS = FileLinks("references/a.md", frozenset(["SKILL.md", "references/b c.md", "scripts/go.sh"]), "/files")


def test_any_revision_is_shown_whole(reader, repository, deploy):
    repository.patch("deploy", "30", "60", approve=True)
    repository.remove_file("deploy", "references/notes.md", approve=True)
    page = reader.get("/skills/deploy?revision=2").text
    assert "Wait 30 seconds." in page
    assert 'href="/skills/deploy/files?revision=2"' in page
    for tab in ("files", "blame", "download"):
        assert "Mind the quota." in reader.read(f"/skills/deploy/{tab}?revision=2&path=references/notes.md")


def test_any_two_revisions_are_compared(reader, repository, deploy):
    repository.patch("deploy", "30", "60", approve=True)
    assert "quota" not in reader.read("/skills/deploy/compare")
    backwards = reader.get("/skills/deploy/compare?old=3&new=1").text
    assert "Wait <ins>30</ins>" in backwards
    assert "Mind the quota." in backwards
    assert "have the same files" in reader.read("/skills/deploy/compare?old=2&new=2")


def test_a_commit_that_nobody_approved_is_shown_only_to_reviewers(reader, reviewer, repository, tmp_path):
    for body in ("Unvetted.\n", BODY):
        commit_all(write_skill(tmp_path / "theirs", "deploy", body))
    repository.import_skills(tmp_path / "theirs/deploy", history=True, approve=True)
    for page in (
        "?revision=1",
        "/files?revision=1",
        "/download?revision=1",
        "/compare?old=1",
        "/revisions/1",
    ):
        assert "Unvetted" in reviewer.get(f"/skills/deploy{page}").text
        assert reader.get(f"/skills/deploy{page}").status_code == 404
    assert "Unvetted" not in reader.read("/skills/deploy/compare") + reader.read("/skills/deploy/revisions/2")
    assert re.findall(r'<option value="(\d)"', reviewer.get("/skills/deploy/channels").text) == ["2"]


@pytest.mark.parametrize(
    ("markdown", "address"),
    [
        ("[x](b%20c.md#Set-up)", "/files?path=references%2Fb+c.md#section-set-up"),
        ("[x](../SKILL.md)", "/files?path=SKILL.md"),
        ("`scripts/go.sh`", "/files?path=scripts%2Fgo.sh"),
        ("`${CLAUDE_SKILL_DIR}/scripts/go.sh`", "/files?path=scripts%2Fgo.sh"),
        ("[`scripts/go.sh`](https://example.com)", "https://example.com"),
        ("[x](#usage)", "#section-usage"),
        ("[x](../../SKILL.md) [y](/SKILL.md) [z](missing.md) `go.sh`", None),
    ],
)
def test_a_link_leads_to_the_skill_s_own_file_or_nowhere(markdown, address):
    assert re.findall(r'href="([^"]*)"', rendered(markdown, LINKS)) == ([address] if address else [])


def test_a_heading_cannot_take_an_id_of_the_page_or_leave_its_own():
    ids = re.findall(r"<h1([^>]*)>", rendered('# changed\n# changed\n# a" onclick="b'))
    assert ids == [' id="section-changed"', ' id="section-changed-1"', ' id="section-a-onclickb"']


def test_a_markdown_file_is_rendered_with_its_source_a_link_away(reader, deploy):
    address = "/skills/deploy/files?path=references/notes.md"
    assert ">Notes</h1>" in reader.get(address).text
    assert "# Notes" in reader.read(f"{address}&source=1")
    assert "name: deploy" in reader.read("/skills/deploy/files")


def test_a_download_is_the_bytes_and_never_a_page(reader, repository, deploy):
    path, content = 'assets/a "b";\u00e9.html', b"<script>alert(1)</script>\r\n\xff"
    with names_unchecked():
        repository.write_file("deploy", path, content, approve=True)
    answer = reader.get("/skills/deploy/download", params={"path": path})
    assert (answer.content, answer.headers["content-type"]) == (content, "application/octet-stream")
    assert answer.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20%22b%22%3B%C3%A9.html"


def test_a_revision_downloads_as_the_archive_that_export_writes(reader, repository, deploy, tmp_path):
    answer = reader.get("/skills/deploy/download?revision=1")
    repository.export("deploy@1", tmp_path / "deploy.zip")
    assert answer.content == (tmp_path / "deploy.zip").read_bytes()
    assert zipfile.ZipFile(io.BytesIO(answer.content)).namelist() == ["deploy/SKILL.md"]


def test_a_purged_file_is_neither_shown_nor_downloaded(reviewer, repository, deploy):
    address = "revision=2&path=references/notes.md"
    assert "quota" in reviewer.read(f"/skills/deploy/files?{address}")
    repository.purge("deploy", "references/notes.md")
    for page in (
        f"files?{address}",
        f"download?{address}",
        "download?revision=2",
        "compare?old=2",
        "rollback?to=2",
    ):
        assert "erased" in (shown := reviewer.read(f"/skills/deploy/{page}")), page
        assert "quota" not in shown


def test_the_chart_accounts_for_every_use(reader, repository, deploy):
    for number in range(3, 16):
        repository.write_file("deploy", "references/notes.md", f"{number}\n", approve=True)
    for revision in range(1, 16):
        use = repository.record_use(repository.find("deploy").key, revision, "a")
        repository.record_outcome(use, succeeded=revision > 3, duration_ms=20)
    assert "10 older 7 succeeded, 3 failed 10 70% Total 15 80%" in reader.read("/skills/deploy")
    assert "1 0 succeeded, 1 failed 1 0% 1 20 ms just now Total 15" in reader.read("/skills/deploy/uses")


@pytest.mark.parametrize(
    ("succeeded", "failed", "shown"),
    [
        (299, 1, "99.7%"),
        (1, 299, "0.3%"),
        (9_999, 1, ">99.9%"),
        (1, 9_999, "<0.1%"),
        (3, 0, "100%"),
        (2, 1, "67%"),
    ],
)
def test_a_share_is_never_rounded_to_all_or_none(succeeded, failed, shown):
    assert UsesRow([1], Counts(0, succeeded, failed, None, None)).success == shown
