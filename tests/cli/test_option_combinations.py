"""An option is honoured or refused, and never ignored."""

import pytest

from tests.support import BODY, write_skill


@pytest.mark.parametrize("line", ["uses --json --csv", "demo --port 8000", "--home elsewhere demo"])
def test_an_option_that_would_have_no_effect_is_refused(cli, line):
    assert cli(*line.split()).status == 2


def test_json_before_a_policy_subcommand_is_honoured(cli):
    assert cli("policy", "--json", "lock", "deploy").json["locked"] == ["deploy"]
    assert cli("policy", "--json", "show").json == cli("policy", "--json").json


def test_pending_takes_a_scope_with_the_name(cli, repository):
    repository.create("deploy", BODY)
    assert [len(cli("pending", name, "--json").json) for name in ("user/deploy", "agent:bot/deploy")] == [
        1,
        0,
    ]


def test_a_source_skill_is_not_shown_as_if_it_stood_so_in_the_past(cli):
    write_skill(".claude/skills", "mine")
    assert [cli("show", "mine", *at).status for at in ([], ["--at", "0"])] == [0, 1]
