import pytest

from skilltrail.domain.errors import ConflictError
from skilltrail.service.review.analyzer import ProposalAnalyzer
from tests.support import BODY, write_skill

OTHER = "# Invoices\n\nAdd up each customer's hours, and send the total on the first of the month.\n"


def duplicates(manager, proposal):
    return [it["message"] for it in manager.diff(proposal.id)["findings"] if it["kind"] == "duplicate"]


def test_a_copy_of_another_skill_is_a_finding_whatever_its_description(manager, repository):
    repository.create("deploy", BODY, description="Deploy.", approve=True)
    [message] = duplicates(manager, repository.create("ship", BODY, description="Ship."))
    assert "deploy" in message
    assert duplicates(manager, repository.create("invoices", OTHER)) == []


def test_a_rewrite_into_a_copy_is_a_finding_and_a_small_edit_of_one_is_not(manager, repository):
    for name, body in (("deploy", BODY), ("ship", BODY), ("invoices", OTHER)):
        repository.create(name, body, description="Work.", approve=True)
    assert duplicates(manager, repository.edit("invoices", BODY))
    assert duplicates(manager, repository.patch("ship", "30", "60")) == []


def test_remembered_findings_follow_the_library(repository):
    screener = ProposalAnalyzer(repository._library)
    first, second = repository.create("deploy", BODY), repository.create("ship", BODY)
    assert screener.findings(repository.preview(second.id)) == []
    repository.approve(first.id)
    assert [finding.kind for finding in screener.findings(repository.preview(second.id))] == ["duplicate"]
    repository.archive("deploy", approve=True)
    assert screener.findings(repository.preview(second.id)) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_no_marker_of_a_conflict_goes_live_but_a_headings_underline_does(repository, encoding):
    def write(text, **options):
        return repository.write_file("deploy", "references/a.md", text.encode(encoding), **options)

    repository.create("deploy", BODY, approve=True)
    write("Waiting\n=======\n\n30\n", approve=True)
    stale = write("Waiting\n=======\n\n90\n")
    write("Waiting\n=======\n\n60\n", approve=True)
    for left in ("<<<<<<< current\n", "=======\n", ">>>>>>> proposed\r\n"):
        with pytest.raises(ConflictError, match=left.strip()):
            repository.amend(
                stale.id, {"references/a.md": f"Waiting\n=======\n\n75\n{left}".encode(encoding)}
            )
    repository.amend(stale.id, {"references/a.md": "Waiting\n=======\n\n75\n".encode(encoding)})
    assert repository.approve(stale.id).status == "applied"


def test_lint_warns_of_a_reference_that_leaves_the_skill_from_any_page(cli, repository, tmp_path):
    pages = {"references/a.md": "See ../SKILL.md, and ../../x.md."}
    repository.create("deploy", BODY, approve=True)
    repository.write_file("deploy", *next(iter(pages.items())), approve=True)
    for target in ("deploy", write_skill(tmp_path, "deploy", files=pages)):
        assert [row["message"] for row in cli("lint", target, "--json").json] == [
            "Line 1 of references/a.md refers to ../../x.md, outside the skill; copy the file in."
        ]
