"""The page in a real headless Chromium."""

from playwright.sync_api import expect

from skilltrail.domain.actors import Actor
from skilltrail.domain.commands import Import
from skilltrail.domain.tree import File
from skilltrail.projections.entries import Selection
from tests.support import skill_text

MARKUP = "</textarea></title>\"'><img src=x class=injected><script>document.title='ran'</script>"


def live(repository):
    return repository.files("deploy")["SKILL.md"].content


def test_a_reviewer_approves_edits_rejects_and_rolls_back(proposal, page, repository, bot):
    assert "token" not in page.url
    page.click(f"a[href='/proposals/{proposal}']")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("Approved: patch deploy.")
    approved = live(repository)
    assert b"60 seconds" in approved

    page.goto(f"/proposals/{bot.patch('deploy', 'Tell the team', 'Tell nobody').id}")
    page.get_by_role("link", name="Edit").click()
    page.fill("textarea", page.input_value("textarea").replace("Tell nobody", "Tell everyone"))
    page.get_by_role("button", name="Save and approve").click()
    expect(page.get_by_role("status")).to_contain_text("Approved")
    assert live(repository) == approved.replace(b"the team.", b"everyone.")

    page.goto(f"/proposals/{bot.archive('deploy').id}")
    page.get_by_label("Reason to reject").fill("Still in use.")
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_role("status")).to_contain_text("Rejected")
    assert [entry.reason for entry in repository.trail.entries(Selection(event="rejected"))] == [
        "Still in use."
    ]

    page.goto("/skills/deploy")
    page.get_by_role("link", name="Roll back").click()
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("status")).to_contain_text("Approved: rollback deploy.")
    assert live(repository) == approved


def test_the_queue_is_live_and_can_be_decided_by_keys_alone(proposal, page, repository, bot):
    second = bot.patch("deploy", "the team", "nobody").id
    expect(page.locator("a.row")).to_have_count(2)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/proposals/{second}")
    page.keyboard.type("ra reason\n")
    expect(page.get_by_role("status")).to_contain_text("Rejected")
    expect(page.locator("a.row")).to_be_focused()
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/proposals/{proposal}")
    page.keyboard.press("a")
    expect(page.get_by_text("Nothing is pending")).to_be_visible()
    assert [entry.reason for entry in repository.trail.entries(Selection(event="rejected"))] == ["a reason"]
    assert b"60 seconds" in live(repository)


def test_a_diff_never_changes_under_the_reader(proposal, page, repository):
    page.goto(f"/proposals/{proposal}")
    repository.patch("deploy", "Tell the team.", "Tell nobody.", approve=True)
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    expect(page.locator(".sheet")).not_to_contain_text("Tell nobody.")
    page.keyboard.press("a")
    expect(page.get_by_role("status")).to_contain_text("Not approved.")
    expect(page.locator(".sheet")).to_contain_text("Tell nobody.")


def test_markup_in_any_field_stays_text_and_fits_a_phone(page, repository):
    author = repository.acting_as(Actor(f"user:{MARKUP}"))
    body = f"{MARKUP}\n\n![x](https://example.com/x.png) [x](javascript:alert(1))\n\n<!-- {MARKUP} -->\n"
    document = skill_text("deploy", body, f"A {MARKUP}\nauthor: A {MARKUP}").encode()
    files = {"SKILL.md": File(document), "references/a&amp;'.md": File(MARKUP.encode())}
    decided = author._library.run(
        Import(name="deploy", files=files, source=MARKUP, reason=MARKUP, mode="approve")
    ).id
    author.patch("deploy", "![x]", "![y]", reason=MARKUP, approve=True)
    pending = author.patch("deploy", "![y]", f"<!-- {MARKUP} --> ![z]", reason=MARKUP).id
    author.comment(pending, MARKUP, path="references/a&amp;'.md", line=1)
    author.request_changes(pending, reason=MARKUP)
    author.record_check(pending, "lint", passed=False, digest=author.preview(pending).seen, summary=MARKUP)
    tabs = ("", "/files", "/timeline", "/blame", "/revisions/1", "/rollback")
    page.set_viewport_size({"width": 360, "height": 700})
    for address in (
        *(
            "/",
            "/decide",
            "/skills",
            f"/archive?q={MARKUP}",
            "/audit",
            f"/audit?since={MARKUP[:40]}&actor={MARKUP}",
        ),
        *(f"/proposals/{rest}" for rest in (decided, pending, f"{pending}/edit")),
        *(f"/skills/deploy{tab}" for tab in tabs),
    ):
        page.goto(address)
        assert "</textarea></title>" in page.inner_text("main"), address
        assert page.locator(".injected, main script, main img, [href^=javascript]").count() == 0, address
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 360, address
