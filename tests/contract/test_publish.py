"""Publishing from every kind of store."""

from skilltrail.domain.leaks import Leak
from tests.delivery.published import every_object, git, subjects, trailers
from tests.support import BODY
from tests.team.places import place_of


def test_only_what_landed_is_published_with_its_author_and_approver(deploy, ada, bot, land, tmp_path):
    proposal = bot.patch("deploy", "30", "60", reason="It timed out.").id
    land(bot.pending()[0])
    ada.reject(bot.patch("deploy", "logs", "turned-down", reason="turned-down").id, reason="turned-down")
    bot.create("still-waiting", BODY, reason="still-waiting")
    remote = tmp_path / "skills.git"
    assert ada.publish(remote).commits == 2
    assert subjects(remote) == ["Create deploy", "Patch deploy: It timed out."]
    assert git(remote, "log", "-1", "--format=%an") == "agent:bot"
    assert (trailers(remote, "Approved-by"), trailers(remote, "Proposal")) == (["user:ada"], [proposal])
    assert b"turned-down" not in every_object(remote)
    assert b"still-waiting" not in every_object(remote)
    assert (bot.publish(remote).commits, ada.verify().ok) == (0, True)


def test_another_machine_carries_on_and_its_purge_names_the_repository(shared_place, tmp_path):
    elsewhere = None if shared_place.store == "local" else "elsewhere"
    ada, bot = shared_place.open("user:ada", elsewhere), shared_place.open("agent:bot")
    ada.approve(bot.create("deploy", f"{BODY}The code is swordfish-1234.\n").id)
    remote = tmp_path / "skills.git"
    bot.publish(remote)
    ada.approve(bot.patch("deploy", "The code is swordfish-1234.", "Ask for the code.").id)
    assert ada.publish(remote).head == bot.publish(tmp_path / "anew.git").head
    assert ada.purge(Leak("swordfish-1234")).published == [str(tmp_path / "anew.git"), str(remote)]


def test_a_reader_gets_the_same_commits_and_is_told_that_they_are_not_on_record(home, tmp_path, caplog):
    with place_of("server", home) as server:
        server.token("user:rea", "reader")
        ada, reader = server.open("user:ada"), server.open("user:rea", "elsewhere")
        ada.approve(server.open("agent:bot").create("deploy", BODY, reason="We deploy daily.").id)
        assert reader.publish(tmp_path / "one.git").head == ada.publish(tmp_path / "other.git").head
        assert f"no purge will name {tmp_path / 'one.git'}" in caplog.text
