import re

import pytest

from skilltrail.domain.commands import Create
from tests.support import BODY


def found(visitor, address):
    return re.findall(r'<span class="name">([^<]+)', visitor.get(address).text)


def test_every_match_is_counted_and_can_be_paged_to(reader, repository):
    repository._library.execute([Create(name=f"skill-{n}", content=BODY, mode="approve") for n in range(130)])
    assert "130 skills match" in reader.read("/skills?q=logs")
    names = [name for page in (1, 2, 3) for name in found(reader, f"/skills?q=logs&page={page}")]
    assert len(names) == len(set(names)) == 130
    assert found(reader, "/skills?q=logs&page=9") == names[100:]


def test_a_support_file_is_found_with_an_excerpt_that_stays_text(reader, repository, deploy):
    repository.write_file("deploy", "scripts/go.sh", "echo '<i>Draining</i> \u202enodes'\n", approve=True)
    page = reader.get("/skills?q=drain+node").text
    assert 'href="/skills/deploy/files?path=scripts%2Fgo.sh"' in page
    assert "&lt;i&gt;<b>Draining</b>&lt;/i&gt; <mark>&lt;U+202E&gt;</mark><b>nodes</b>" in page


def test_the_archive_and_other_scopes_are_searched(reader, repository, deploy):
    repository.archive("deploy", approve=True)
    for scope, name in [("project:" + "a" * 16, "other"), ("agent:bot", "learned")]:
        repository._library.run(Create(scope=scope, name=name, content="Mind the quota.", mode="approve"))
    assert found(reader, "/skills?q=quota") == ["learned", "other", "deploy"]
    assert "3 skills match, 1 in the archive" in reader.read("/skills?q=quota")
    assert found(reader, "/archive?q=quota") == ["deploy"]


def test_only_what_is_approved_now_is_found(reviewer, repository, bot, deploy):
    bot.write_file("deploy", "references/notes.md", "Mind the zebra.\n")
    assert (found(reviewer, "/skills?q=quota"), found(reviewer, "/skills?q=zebra")) == (["deploy"], [])
    repository.approve("deploy")
    assert (found(reviewer, "/skills?q=quota"), found(reviewer, "/skills?q=zebra")) == ([], ["deploy"])


def test_purged_words_are_no_longer_found(reviewer, repository, deploy):
    repository.archive("deploy", approve=True)
    assert found(reviewer, "/skills?q=quota") == ["deploy"]
    repository.purge("deploy", "references/notes.md")
    assert found(reviewer, "/skills?q=quota") == []


def test_the_closest_skills_stand_in_and_say_so(reader, deploy):
    assert "No file has all of these words. This is the closest skill. deploy" in reader.read(
        "/skills?q=logs+zebra"
    )


def test_a_script_without_spaces_is_searched(reader, repository, deploy):
    repository.write_file(
        "deploy", "references/zh.md", "请先备份数据库再部署\n".encode("utf-16"), approve=True
    )
    assert "<b>数据库</b>" in reader.get("/skills?q=数据库").text


@pytest.mark.parametrize("text", ['"', "quota* OR (", "NEAR(a b)", "the", "\0", "text:x", "x " * 5_000])
def test_no_text_is_syntax(reader, deploy, text):
    assert reader.get("/skills", params={"q": text}).status_code == 200
