"""The three top-level folders are mapped into one package, and setuptools omits what is not listed."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import skilltrail

PROJECT = Path(__file__).parent.parent
MAPPED = ("domain", "projections", "adapters")


def test_a_wheel_built_from_the_sdist_holds_every_module_and_template(tmp_path):
    # Without the links that serve the tools, as in a checkout on Windows.
    copy = tmp_path / "copy"
    for folder in (*MAPPED, "skilltrail"):
        shutil.copytree(
            PROJECT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", *MAPPED)
        )
    expected = {
        f"skilltrail/{path.relative_to(copy).as_posix().removeprefix('skilltrail/')}"
        for path in copy.rglob("*")
        if path.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, copy)

    subprocess.run([sys.executable, "-m", "build", "--no-isolation", copy], check=True, capture_output=True)

    (wheel,) = (copy / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("name", skilltrail.__all__)
def test_each_public_name_can_be_imported(name):
    assert getattr(skilltrail, name).__name__ == name
