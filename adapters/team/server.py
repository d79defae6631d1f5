"""The team server."""

from __future__ import annotations

from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.types import ASGIApp

from skilltrail.service.repository import SkillService


def team_app(repository: SkillService, page: ASGIApp) -> ASGIApp:
    return Starlette(routes=[Mount("", page)])
