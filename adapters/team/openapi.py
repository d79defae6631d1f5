"""The API's OpenAPI description, made from its routes and their pydantic models."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from skilltrail.adapters.api_version import API_VERSION
from skilltrail.adapters.team.answers import ApiRefusal
from skilltrail.adapters.team.operations import OPERATIONS, Operation
from skilltrail.adapters.team.routes import Endpoint
from skilltrail.domain.actors import ROLES

Json = dict[str, Any]
_Schemas = dict[type, Json]


def describe(endpoints: Iterable[Endpoint]) -> Json:
    """An OpenAPI 3.1 document for these routes and the health check."""
    kinds = [ApiRefusal, *(kind for it in OPERATIONS.values() for kind in (it.body, it.answer))]
    models = dict.fromkeys(kind for kind in kinds if isinstance(kind, type))
    found, shared = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    schemas: _Schemas = {model: schema for (model, _), schema in found.items()}
    health = _operation("GET", "/health", OPERATIONS["GET /health"], schemas)
    health["security"] = []
    health["responses"]["503"] = health["responses"]["200"] | {"description": "The store does not answer"}
    paths: dict[str, Json] = {"/health": {"get": health}}
    for it in endpoints:
        roles = [role for role, granted in ROLES.items() if granted & {it.permission, it.or_else}]
        operation = _operation(it.method, it.path, OPERATIONS[f"{it.method} {it.path}"], schemas)
        operation["description"] = f"For the roles {', '.join(roles)}."
        paths.setdefault(it.path, {})[it.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Skilltrail", "version": str(API_VERSION)},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(method: str, path: str, operation: Operation, schemas: _Schemas) -> Json:
    def content(kind: type[BaseModel] | str) -> Json:
        return {kind: {}} if isinstance(kind, str) else {"application/json": {"schema": schemas[kind]}}

    in_path = [_parameter(name, "path") | {"required": True} for name in re.findall(r"{(\w+)}", path)]
    described = {
        "operationId": "_".join([method.lower(), *re.findall(r"[a-z]+", path.removeprefix("/v1"))]),
        "summary": operation.summary,
        "parameters": [*in_path, *(_parameter(it, "query") for it in operation.query.split())],
        "responses": {
            "200": {"description": operation.summary, "content": content(operation.answer)},
            "default": {"description": "A refusal", "content": content(ApiRefusal)},
        },
    }
    if operation.body:
        described["requestBody"] = {"required": True, "content": content(operation.body)}
    return described


def _parameter(declared: str, place: str) -> Json:
    name, _, kind = declared.partition(":")
    return {"name": name, "in": place, "schema": {"type": kind or "string"}}
