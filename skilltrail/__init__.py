"""An event-sourced repository for AI agents' skills."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skilltrail.adapters.agents.manager import SkillManager as SkillManager
    from skilltrail.adapters.agents.skills_manager import SkillsManager as SkillsManager
    from skilltrail.adapters.agents.tools import skill_tools as skill_tools
    from skilltrail.adapters.sources.imports import import_skills as import_skills
    from skilltrail.domain.errors import SkillError as SkillError
    from skilltrail.domain.secrets.redaction import redact as redact
    from skilltrail.repository import SkillRepository as SkillRepository
    from skilltrail.service.delivery.export import export_skill as export_skill
    from skilltrail.service.delivery.syncing import sync_skills as sync_skills
    from skilltrail.service.serving.lint import lint_path as lint_path

# Each name is imported on first use, so a program pays only for what it takes.
_MODULES = {
    "SkillError": "domain.errors",
    "SkillManager": "adapters.agents.manager",
    "SkillRepository": "repository",
    "SkillsManager": "adapters.agents.skills_manager",
    "export_skill": "service.delivery.export",
    "import_skills": "adapters.sources.imports",
    "lint_path": "service.serving.lint",
    "redact": "domain.secrets.redaction",
    "skill_tools": "adapters.agents.tools",
    "sync_skills": "service.delivery.syncing",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'skilltrail' has no attribute {name!r}")
    return getattr(import_module(f"skilltrail.{_MODULES[name]}"), name)
