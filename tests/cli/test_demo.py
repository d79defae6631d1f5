"""The demo's verdicts come from the skill's text, and its store holds the whole story."""

from contextlib import closing

from skilltrail.adapters.cli.demo import example_store, release_notes


def test_a_harmless_edit_in_the_place_of_the_harmful_one_is_not_caught(cli, monkeypatch):
    monkeypatch.setattr(
        release_notes, "PLAUSIBLE", release_notes.ExampleEdit("add or support", "support or add", "Tidy.")
    )
    ran = cli("demo")
    assert "Unclear: 67% to 67%" in ran.out
    assert "Worse" not in ran.out


def test_the_example_store_has_a_caught_edit_a_promoted_one_and_a_conversation():
    with example_store() as app, closing(app):
        you = app.repository
        [caught], [discussed] = you.pending_ids("release-notes"), you.pending_ids("review-migration")
        assert you.review_state(caught).evidence == {"evals": "failed"}
        notes, deploy = you.find("release-notes"), you.find("deploy-service")
        assert notes.pointers["production"].revision == notes.revision
        assert b"Security" in you.files("release-notes")["SKILL.md"].content
        assert deploy.pointers["production"].revision < deploy.revision
        events = [entry.event for entry in you.thread(discussed)]
        assert events == ["proposed", "commented", "changes_requested", "revised", "commented"]
