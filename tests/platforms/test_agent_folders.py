"""An agent whose name Windows takes for a device's gets a folder all the same."""

from pathlib import Path

from skilltrail import SkillManager
from skilltrail.domain.commands import Create
from skilltrail.domain.paths import is_portable
from tests.support import BODY
from tests.systems import needs_any_file_name


def folder_of_a_new_skill(repository, name):
    outcome = repository._library.run(Create(scope="agent:con", name=name, content=BODY, mode="approve"))
    return Path(repository.folder_of(outcome.key))


def test_on_windows_its_folder_has_another_name(repository, as_on_windows):
    as_on_windows()
    folder = folder_of_a_new_skill(repository, "deploy")

    assert is_portable(folder.parent.name)
    assert (folder / "SKILL.md").is_file()


@needs_any_file_name
def test_elsewhere_it_keeps_its_folder_and_its_skills_follow_to_windows(repository, as_on_windows):
    assert folder_of_a_new_skill(repository, "deploy").parent.name == "con"

    as_on_windows()
    with SkillManager(actor="agent:con") as agent:
        folder = Path(agent.get_skill("deploy").properties.path)
        assert "30 seconds" in agent.get_instructions("deploy")
    assert is_portable(folder.parent.name)
    assert (folder / "SKILL.md").is_file()
