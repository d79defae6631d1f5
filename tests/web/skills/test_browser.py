"""The skill pages in a real headless Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support import write_skill

PHONE = {"width": 360, "height": 700}
MARKUP = "</textarea></title>\"'><img src=x class=injected><script>document.title='ran'</script>"


@pytest.fixture
def large(repository, tmp_path):
    """A skill with a long text and many files."""
    files = {f"references/part-{number:02}.md": f"# Part {number}\n" for number in range(60)}
    files["references/part-59.md"] += "Text.\n\n" * 100 + "## Set up\n\nRun `scripts/go.sh`.\n"
    files["scripts/go.sh"] = "true\n"
    body = "See [the set-up](references/part-59.md#set-up).\n\n" + "A paragraph.\n\n" * 300
    repository.import_skills(write_skill(tmp_path, "deploy", body, files=files), approve=True)


def test_a_skill_is_written_found_and_edited_by_keys_alone(page, repository):
    page.goto("/skills")
    page.keyboard.press("n")
    expect(page.get_by_label("Name")).to_be_focused()
    for text in ("deploy", "Ship it.", "Drain the nodes."):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("Control+s")
    expect(page.get_by_role("status")).to_contain_text("Proposed")
    page.keyboard.press("a")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    page.keyboard.type("gl")
    page.wait_for_url("**/skills")
    page.keyboard.type("/draining\n")
    expect(page.locator(".excerpt b")).to_have_text("Drain")
    page.wait_for_load_state()
    page.keyboard.type("j\n")
    page.wait_for_url("**/skills/deploy")
    page.keyboard.press("e")
    expect(page.get_by_label("SKILL.md", exact=True)).to_be_focused()
    page.keyboard.press("Control+End")
    page.keyboard.type("Then rest.")
    page.keyboard.press("Control+s")
    expect(page.get_by_role("status")).to_contain_text("Proposed")
    assert repository.preview("deploy").after["SKILL.md"].content.endswith(b"Drain the nodes.\nThen rest.")


def test_an_editor_is_told_of_a_later_change_and_keeps_its_text(deploy, page, repository):
    page.goto("/skills/deploy/edit")
    typed = page.input_value("#file-text").replace("Build", "Pull")
    page.fill("#file-text", typed)
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    expect(page.locator("#file-text")).to_have_value(typed)
    repository.patch("deploy", "the team", "everyone", approve=True)
    expect(page.get_by_role("alert")).to_contain_text("will be merged")
    page.get_by_role("button", name="Save and approve").click()
    expect(page.locator(".prose")).to_contain_text(
        "Pull the image. Wait 30 seconds. Check the logs. Tell everyone."
    )


def test_an_uploaded_page_is_downloaded_and_never_opened(deploy, page):
    name, content = "a;\u00e9 b.html", b"<script>document.title='ran'</script>\r\n\0"
    page.goto("/skills/deploy/add")
    page.set_input_files("[type=file]", {"name": name, "mimeType": "text/html", "buffer": content})
    page.get_by_role("button", name="Save and approve").click()
    page.get_by_role("link", name="Files").click()
    page.get_by_role("link", name=name).click()
    with page.expect_download() as started:
        page.get_by_role("link", name="Download", exact=True).click()
    assert (started.value.suggested_filename, started.value.path().read_bytes()) == (name, content)


def test_links_and_keys_lead_from_file_to_file(large, page):
    page.goto("/skills/deploy")
    page.get_by_role("link", name="the set-up").click()
    expect(page.get_by_role("heading", name="Set up")).to_be_in_viewport()
    page.locator(".prose").get_by_role("link", name="scripts/go.sh").click()
    page.wait_for_url("**/files?path=scripts%2Fgo.sh")
    page.keyboard.press("[")
    expect(page.get_by_role("heading", name="Part 59")).to_be_in_viewport()


def test_on_a_phone_what_was_asked_for_comes_first(large, page):
    page.set_viewport_size(PHONE)
    page.goto("/skills/deploy")
    expect(page.get_by_role("heading", name="Uses by revision")).to_be_in_viewport()
    expect(page.get_by_role("heading", name="Details")).to_be_in_viewport()
    page.get_by_role("link", name="Files").click()
    page.get_by_role("link", name="references/part-40.md").click()
    expect(page.get_by_role("heading", name="Part 40")).to_be_in_viewport()
    page.get_by_role("link", name="All files").click()
    expect(page.get_by_role("link", name="references/part-00.md")).to_be_in_viewport()


def test_markup_stays_text_on_every_page_and_fits_a_phone(deploy, page, repository, monkeypatch):
    # No new file may have such a name, but one in an older store can.
    for module in ("paths", "drafts"):
        monkeypatch.setattr(f"skilltrail.domain.{module}.check_portable", lambda _: None)
    path = "references/<img src=x class=injected>\"'.md"
    repository.promote("deploy", "production", approve=True)
    repository.suspend("deploy", reason=MARKUP)
    repository.write_file("deploy", path, f"# {MARKUP}\n\n[`{path}`](<{MARKUP}>) `{path}`\n", approve=True)
    repository.write_file("deploy", "scripts/go.sh", "true\n", reason=MARKUP)
    repository.change_policy(lambda policy: policy.owned_by("*", [f"user:{MARKUP}"]))
    tabs = ("uses", "channels", "compare", "timeline", "add", "archive", "resume", "rollback")
    page.set_viewport_size(PHONE)
    for address in (
        *("/policy", "/new", "/skills?q=injected"),
        *(f"/skills/deploy/{tab}" for tab in tabs),
        *(f"/skills/deploy/{tab}?path={path}" for tab in ("files", "edit", "remove")),
        *(f"/skills/deploy/{tab}?channel=production" for tab in ("promote", "demote")),
    ):
        assert page.goto(address).ok, address
        assert "class=injected>" in page.inner_text("main"), address
        assert page.locator(".injected, main script, main img").count() == 0, address
        assert page.locator("html").evaluate("root => root.scrollWidth") <= PHONE["width"], address
