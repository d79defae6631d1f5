"""A token that is bound to a channel cannot pick a revision that was never promoted there."""

import pytest

from skilltrail import SkillRepository
from skilltrail.domain.errors import NotAllowedError
from tests.release.test_channels import bound  # noqa: F401


def test_it_gets_a_revision_by_name_only_once_its_channel_has_served_it(server, bound):  # noqa: F811
    with SkillRepository(**bound) as bot:
        reads = (
            lambda: bot.files("deploy", 2),
            lambda: bot.read_file("deploy@2"),
            lambda: bot.export("deploy@2", "out"),
            lambda: bot.diff("deploy@1", "deploy@2"),
            lambda: bot.blame("deploy@2"),
        )

        def log():
            return "".join(bot.diff_of(entry) or "" for entry in bot.history("deploy"))

        for read in (*reads, lambda: bot.read_file("notes@1")):
            with pytest.raises(NotAllowedError, match="production, which has never served"):
                read()
        assert ("Wait 30" in log(), "Wait 60" in log()) == (True, False)

        server.open("user:ada").approve(server.open("agent:author").promote("deploy", "production").id)
        assert all(read() for read in reads)
        assert "Wait 60" in log()
