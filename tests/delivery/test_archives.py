import io
import stat
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from skilltrail.adapters.sources import archives
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain.errors import InvalidInputError
from tests.support import files_under, skill_text, write_skill

SKILL = {"deploy/SKILL.md": skill_text("deploy").encode()}


def zipped(files, mode=0o644):
    with zipfile.ZipFile("skills.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return Path("skills.zip")


def tarred(files, **fields):
    with tarfile.open("skills.tgz", "w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            for field, value in {"size": len(content), **fields}.items():
                setattr(info, field, value)
            archive.addfile(info, io.BytesIO(content))
    return Path("skills.tgz")


def refused(repository, path, cause):
    with pytest.raises(InvalidInputError, match=cause):
        import_skills(repository, path, approve=True)
    return repository._library.views.position() == 0


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_tar_file_gives_what_its_folder_would(repository, tmp_path, home, compression):
    folder = write_skill(tmp_path / "pack", "deploy", files={"run.sh": "echo\r\n", "é.bin": b"\0\xff"})
    (folder / "run.sh").chmod(0o755)
    with tarfile.open("download", f"w:{compression}") as archive:
        archive.add(folder.parent, ".")
    report = import_skills(repository, "download", approve=True)
    assert files_under(home / "skills/deploy") == files_under(folder)
    assert report.source.version.startswith("sha256:")


@pytest.mark.parametrize("prefix", ["", "deploy/", "deploy\\", "skills-main/.claude/skills/deploy/"])
def test_a_zip_file_is_read_however_it_was_packed(repository, prefix):
    files = {f"{prefix}SKILL.md": skill_text("deploy"), "__MACOSX/deploy/._SKILL.md": "x"}
    import_skills(repository, zipped(files), approve=True)
    assert list(repository.files("deploy")) == ["SKILL.md"]


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("path", ["../x", "a/../../x", "/x", "C:/x", "a\\..\\..\\x", "a/.. /x"])
def test_an_escaping_path_refuses_the_whole_archive(repository, pack, path):
    assert refused(repository, pack({**SKILL, path: b"x"}), "outside")


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_a_tar_file_with_a_link_is_refused(repository, kind):
    assert refused(repository, tarred({"deploy/SKILL.md": b""}, type=kind, linkname="other"), "link")


def test_a_zip_file_with_a_link_is_refused(repository):
    assert refused(repository, zipped(SKILL, stat.S_IFLNK | 0o777), "link")


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_past_a_limit_is_refused_before_anything_is_unpacked(repository, monkeypatch, pack):
    monkeypatch.setattr(archives, "BUDGET", archives.BUDGET._replace(entries=10, size=2**20))
    monkeypatch.setattr(archives, "unpack_file", lambda *_, **__: pytest.fail("Unpacked."))
    assert refused(repository, pack({f"deploy/{number}": b"" for number in range(11)}), "10 entries")
    assert refused(repository, pack({**SKILL, "deploy/zeros": bytes(2**21)}), "1 MiB")


def test_a_huge_header_is_refused_without_being_read(repository):
    path = tarred(SKILL, pax_headers={"comment": "x" * 20_000_000})
    tracemalloc.start()
    try:
        assert refused(repository, path, "too long")
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_file_past_its_limit_stops_only_its_own_skill(repository):
    big = {"big/SKILL.md": skill_text("big"), "big/zeros": bytes(17 * 2**20)}
    assert import_skills(repository, zipped(SKILL | big)).counts() == {"pending": 1, "failed": 1}


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("damage", [lambda whole: whole[:-6], lambda _: b"", lambda _: b"<html>" * 200])
def test_a_broken_download_is_named_as_one(repository, pack, damage):
    path = pack(SKILL)
    path.write_bytes(damage(path.read_bytes()))
    assert refused(repository, path, "not a whole")


def test_a_zip_file_whose_names_are_not_utf_8_is_refused_for_that(repository):
    path = zipped({"abcd/SKILL.md": skill_text("deploy")})
    path.write_bytes(path.read_bytes().replace(b"abcd", "周报".encode("gbk")))
    assert refused(repository, path, "names in skills.zip are not UTF-8")


def test_an_entry_cannot_stand_in_for_an_earlier_one(repository):
    assert refused(repository, tarred({**SKILL, "./deploy/SKILL.md": b"other"}), "twice")


def test_another_download_under_the_same_name_archives_nothing_unasked(repository):
    import_skills(repository, zipped(SKILL), approve=True)
    import_skills(repository, zipped({"other/SKILL.md": skill_text("other")}), approve=True)
    assert [skill.name for skill in repository.active()] == ["deploy", "other"]
