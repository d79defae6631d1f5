import os
import shutil
import subprocess
import sys

import pytest

from tests.support import BODY

INSTALL = 'eval "$(_SKILLTRAIL_COMPLETE=bash_source skilltrail)"'


@pytest.mark.skipif(not shutil.which("bash"), reason="There is no bash on PATH.")
def test_bash_completes_commands_names_and_ids(repository):
    repository.create("deploy", BODY, approve=True)
    proposal = repository.archive("deploy").id
    script = f"""{INSTALL}
    for typed in "revi" "edit dep" "review skl-"; do
        COMP_WORDS=(skilltrail $typed); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMPREPLY=()
        _skilltrail_completion skilltrail; echo "${{COMPREPLY[@]}}"
    done"""
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        ["bash", "-c", script], capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert done.stdout.split() == ["review", "deploy", proposal]
