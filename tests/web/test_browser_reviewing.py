"""Reviewing in a real browser: typed text, the keys, comments on lines, and long diffs."""

import pytest
from playwright.sync_api import expect

from skilltrail.adapters.web.diffs import MOST_LINES
from tests.support import BODY, made_up_token, write_skill

DOCUMENT = "textarea[name^=file-]"


@pytest.fixture
def editing(proposal, page):
    """The page, in the editor, with text typed."""
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/proposals/{proposal}")
    page.keyboard.press("e")
    expect(page.locator(DOCUMENT)).to_be_focused()
    page.keyboard.press("Control+End")
    page.keyboard.type("My own line.\n")
    return page


def is_typed(page):
    return "My own line." in page.input_value(DOCUMENT)


def test_the_editor_saves_by_key_and_then_forgets_its_draft(editing, repository, proposal):
    editing.keyboard.press("Control+s")
    expect(editing.get_by_role("status")).to_contain_text("Your edit is saved.")
    assert b"team.\nMy own line." in repository.proposed_files(proposal)["SKILL.md"].content
    assert "My own line" not in editing.evaluate("JSON.stringify(sessionStorage)")


def test_typed_text_outlasts_cancel_after_a_refused_save_until_it_is_discarded(editing):
    editing.keyboard.type(made_up_token())
    editing.keyboard.press("Control+s")
    expect(editing.get_by_role("alert")).to_contain_text("Not saved.")
    editing.get_by_role("link", name="Cancel").click()
    expect(editing.locator(".draft")).to_contain_text("not saved")
    editing.get_by_role("link", name="Open its form").click()
    expect(editing.locator(".draft")).to_contain_text("back in the form")
    assert "My own line." in editing.input_value(DOCUMENT)
    editing.get_by_role("button", name="Discard").click()
    editing.reload()
    assert "My own line." not in editing.input_value(DOCUMENT)


def test_typed_text_outlasts_back_after_a_network_fault(editing):
    editing.route("**/edit", lambda route: route.abort(), times=1)
    with editing.expect_event("load"):
        editing.keyboard.press("Control+s")
    editing.go_back()
    expect(editing.locator(".draft")).to_be_visible()
    assert is_typed(editing)


def test_an_expired_sign_in_leads_back_to_the_typed_text(editing, repository):
    _, secret = repository.tokens.issue("user:ada", "reviewer")
    editing.context.clear_cookies()
    editing.keyboard.press("Control+s")
    for token in ("mistyped", secret):
        editing.get_by_label("Token").fill(token)
        with editing.expect_navigation():
            editing.keyboard.press("Enter")
    expect(editing.locator(".draft")).to_be_visible()
    assert is_typed(editing)


def test_the_editor_is_told_of_a_change_and_its_draft_never_undoes_that(editing, bot, proposal):
    bot.patch("deploy", "the team", "everyone", revises=proposal)
    expect(editing.get_by_role("alert")).to_contain_text("has changed")
    assert is_typed(editing)
    editing.goto(f"/proposals/{proposal}/edit")
    assert "everyone" in editing.input_value(DOCUMENT)
    assert not is_typed(editing)
    assert "My own line." in editing.input_value(".draft textarea")


def test_signing_out_works_from_an_older_tab_and_drops_the_drafts(editing, repository):
    newer = editing.context.new_page()
    newer.goto(f"/?token={repository.tokens.issue('user:lin', 'reviewer')[1]}")
    editing.get_by_label("Sign out").click()
    expect(editing.get_by_label("Token")).to_be_visible()
    assert editing.evaluate("sessionStorage.length") == 0
    assert newer.reload().status == 401


def test_the_editor_opens_at_the_conflict(page, repository, bot):
    repository.create(
        "deploy", "".join(f"Step {n}. {'Long. ' * 40}\n" for n in range(200)) + BODY, approve=True
    )
    stale = bot.patch("deploy", "30 seconds", "60 seconds").id
    repository.patch("deploy", "30 seconds", "10 seconds", approve=True)
    page.goto(f"/proposals/{stale}/edit")
    box = page.locator(DOCUMENT)
    expect(box).to_be_focused()
    assert box.evaluate("box => box.value.slice(box.selectionStart)").startswith("<<<<<<< current")
    assert box.evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight") < 50


def test_a_click_on_a_line_s_number_comments_there(proposal, page, repository):
    page.goto(f"/proposals/{proposal}")
    page.locator(".line.added").last.click(position={"x": 30, "y": 8})
    page.keyboard.type("Try 25.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".pair:has(.added) + .flags")).to_contain_text("Try 25.")
    expect(page.get_by_label("Comment", exact=True)).to_be_empty()
    expect(page.get_by_label("File")).to_have_value("")
    assert repository.thread(proposal)[-1].details["path"] == "SKILL.md"


def test_approve_appears_when_the_missing_check_passes(proposal, page, repository):
    repository.change_policy(lambda policy: policy.requiring_check("*", "lint"))
    page.goto(f"/proposals/{proposal}")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.keyboard.type("cA thought")
    repository.record_check(proposal, "lint", passed=True, digest=repository.preview(proposal).seen)
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    expect(page.get_by_label("Comment", exact=True)).to_have_value("A thought")


def test_j_lands_on_a_file_s_top_and_enter_loads_it_unless_it_has_changed(page, repository, tmp_path):
    files = {f"references/{name}.md": "line\n" * (MOST_LINES - 100) + f"End of {name}\n" for name in "abc"}
    repository.import_skills(write_skill(tmp_path, "big", files=files))
    [proposal] = repository.pending_ids()
    page.goto(f"/proposals/{proposal}")
    page.keyboard.type("jj")
    assert 0 <= page.locator("[data-path='references/a.md']:focus").bounding_box()["y"] < 40
    page.keyboard.type("j\n")
    expect(page.locator(".sheet:focus")).to_contain_text("End of b")
    repository.amend(proposal, {"references/c.md": b"Other text.\n"})
    page.keyboard.type("j\n")
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    expect(page.locator(".sheet:focus")).not_to_contain_text("Other text.")


def test_many_are_approved_by_keys_and_enter_decides_nothing(page, repository, bot):
    for name in ("one", "two", "three"):
        bot.create(name, f"All about {name}.")
    page.reload()
    page.keyboard.press("d")
    expect(page.get_by_label("All")).to_be_focused()
    page.keyboard.type(" j rRead.\n")
    expect(page.locator("#chosen")).to_have_text("2 chosen")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    expect(page.get_by_role("status")).to_contain_text("Approved 2 proposals.")
    assert [proposal.name for proposal in repository.pending()] == ["one"]


def test_a_skill_s_own_editor_keeps_its_typed_text_too(proposal, page, repository):
    page.goto("/skills/deploy")
    page.keyboard.press("e")
    expect(page.locator(DOCUMENT)).to_be_focused()
    page.keyboard.press("Control+End")
    page.keyboard.type("My own line.\n")
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="Open its form").click()
    expect(page.locator(DOCUMENT)).to_be_focused()
    page.keyboard.press("Control+s")
    expect(page.get_by_role("status")).to_contain_text("Proposed")
    assert b"My own line." in repository.proposed_files(repository.pending_ids()[-1])["SKILL.md"].content
    assert "My own line" not in page.evaluate("JSON.stringify(sessionStorage)")
