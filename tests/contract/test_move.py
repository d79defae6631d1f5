"""A move writes to two streams in one commit, on every kind of store."""


def test_everyone_gets_the_moved_skill_with_its_past(deploy, ada, bot, land):
    ada.approve(bot.move("deploy", "ship").id)
    assert [skill.name for skill in bot.active()] == ["ship"]
    assert b"name: ship" in bot.files("ship")["SKILL.md"].content
    assert {line.entry.name for line in bot.blame("ship")} == {"deploy", "ship"}
    assert ada.approve(bot.patch("ship", "30", "60").id).revision == 3
    assert [it.name for it in ada.at(ada.trail.position() - 3).active()] == ["ship"]
    assert ada.verify().ok
