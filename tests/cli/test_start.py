import subprocess
import sys

from tests.support import BODY, write_skill

COMMANDS = """
import sys
from skilltrail.adapters.cli.main import run
for line in ("status", "pending", "list", "show deploy", "log", "search deploy", "--help"):
    assert run(line.split()) == 0
    assert not {"pydantic", "eventsourcing", "yaml"} & set(sys.modules), line
"""


def test_everyday_commands_and_the_help_load_no_slow_library(repository):
    repository.create("deploy", BODY, approve=True)
    ran = subprocess.run([sys.executable, "-c", COMMANDS], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_a_large_import_leaves_the_search_index_ready(home, cli, tmp_path):
    for number in range(50):
        write_skill(tmp_path / "many", f"skill-{number}")
    cli("import", str(tmp_path / "many"), "--approve")
    segments = list((home / "cache/search").iterdir())
    assert len(cli("search", "skill", "--json").json) == 10
    assert list((home / "cache/search").iterdir()) == segments != []
