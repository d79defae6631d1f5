"""Forgetting to declare an event or a command somewhere fails here, and never for a user."""

import ast
import json
import re
from importlib import import_module
from inspect import getmembers, isfunction, signature
from pathlib import Path
from typing import get_args

import click
import pytest

from skilltrail.adapters.cli.main import SECTIONS
from skilltrail.adapters.web import app
from skilltrail.domain import commands, events
from skilltrail.domain.chain import FORMAT
from skilltrail.domain.event_types import EVENT_TYPES
from skilltrail.service.handlers import HANDLERS

ROOT = Path(__file__).parent.parent
# An event's other strings are taken for digests, so that a new free text cannot go undeclared.
PLAIN_FIELDS = {"id", "action", "seen_by", "approved_by", "edited_by", "occurred_at"}
PLAIN_FIELDS |= {"origin", "destination", "commit", "committed_at"}
PLAIN_FIELDS |= {"channel", "channels", "check", "evidence", "token_id", "bearer", "issuer", "expires_at"}
PLAIN_FIELDS |= {"person", "provider", "subject"}
# Digests that keep no blob stored.
NOT_KEPT = {
    # What would land, which may be a merge that never does.
    **{event: {"tree"} for event in ("approved", "commented", "checked")},
    "changes_requested": {"tree"},  # The proposal's own events name it.
    "deleted": {"erased"},
    "purged": {"erased"},
    "amended": {"upstream"},  # The `proposed` event before it names that tree.
    "revised": {"upstream"},
    "proposed": {"upstream"},  # Only a reviewer's edit sets it.
    "candidate_proposed": {"upstream", "source", "source_version"},  # A learned skill has no source.
}


def concrete(base):
    """The subclasses that have a `type`."""
    found = {kind for child in base.__subclasses__() for kind in concrete(child)}
    return found | {base} if "type" in base.model_fields else found


def type_of(kind):
    return kind.model_fields["type"].default


def each(base):
    return pytest.mark.parametrize("kind", sorted(concrete(base), key=type_of), ids=type_of)


def fields_of(kind):
    """As `Event.fields` gives them: on one level."""
    return {**(events.Change.model_fields if "change" in kind.model_fields else {}), **kind.model_fields}


def holds_text(annotation):
    return annotation is str or any(map(holds_text, get_args(annotation)))


def documented(page, heading):
    """The names in the first column of the table that starts with `heading`."""
    table = (ROOT / "docs/reference" / page).read_text("utf-8").split(heading)[1].split("\n\n")[0]
    return {name for row in table.splitlines()[1:] for name in re.findall(r"`(\w+)`", row.split("|")[1])}


def test_every_event_can_be_read_back():
    assert set(get_args(get_args(events.AnyEvent)[0])) == concrete(events.Event)


def test_every_event_has_one_row_and_every_row_one_event():
    assert sorted(map(type_of, concrete(events.Event))) == sorted(EVENT_TYPES)


@each(events.Event)
def test_an_events_row_agrees_with_its_class(kind):
    row = EVENT_TYPES[type_of(kind)]
    assert row.offers == issubclass(kind, events.Offered) == issubclass(kind, events.AnyOffered)
    assert bool(row.status) == issubclass(kind, events.Landed) == issubclass(kind, events.AnyLanded)
    assert row.revises == issubclass(kind, events.Revised | events.CommitImported)
    assert row.erases == ("erased" in kind.model_fields)
    assert "id" in kind.model_fields or not row.closes
    assert row.closes or not row.status, "A proposal that has landed must leave the queue."


@each(events.Event)
def test_every_digest_in_an_event_is_declared(kind):
    strings = {name for name, field in fields_of(kind).items() if holds_text(field.annotation)}
    digests = strings - PLAIN_FIELDS - NOT_KEPT.get(type_of(kind), set())
    assert sorted([*kind.tree_fields, *kind.text_fields]) == sorted(digests)


def test_every_event_is_in_the_docs():
    assert documented("events.md", "| event | when |") == set(EVENT_TYPES)


def test_an_event_that_format_1_lacks_has_a_later_format():
    lines = map(json.loads, (ROOT / "tests/formats/1/backup.jsonl").read_bytes().splitlines())
    released = {line["event"]["type"] for line in lines if "hash" in line}
    assert {name for name, row in EVENT_TYPES.items() if row.format < 2} == released
    assert max(row.format for row in EVENT_TYPES.values()) <= FORMAT


def test_every_command_can_be_sent_to_a_server():
    assert set(get_args(commands.AnyCommand)) == concrete(commands.Command)


def test_every_command_has_a_handler():
    assert set(HANDLERS) == concrete(commands.Command)


def test_every_command_has_a_type_of_its_own_that_is_in_the_docs():
    types = sorted(map(type_of, concrete(commands.Command)))
    assert sorted(documented("server-api.md", "| `type` | role |")) == types


def test_text_in_the_place_of_its_digest_never_enters_the_chain(repository, monkeypatch):
    def careless(command, unit):
        return unit.record(command.type, events.PolicySet(value="Free text."))

    monkeypatch.setitem(HANDLERS, commands.SetPolicy, HANDLERS[commands.SetPolicy]._replace(handle=careless))
    with pytest.raises(ValueError, match="`value` of `policy_set` must be a digest"):
        repository.change_policy(lambda policy: policy.locking("*"))
    assert list(repository.history()) == []


@pytest.mark.parametrize(
    "path", sorted((ROOT / "adapters/cli/commands").glob("[!_]*.py")), ids=lambda it: it.stem
)
def test_every_command_of_the_command_line_is_in_its_section(path):
    module = import_module(f"skilltrail.adapters.cli.commands.{path.stem}")
    found = [command for _, command in getmembers(module, lambda it: isinstance(it, click.Command))]
    nested = [it for group in found if isinstance(group, click.Group) for it in group.commands.values()]
    assert {it.name for it in found if it not in nested} == set(SECTIONS[path.stem.title()].split())


def shape(function):
    """The types of what a function must be given, and of what it returns."""
    declared = signature(function)
    required = [it.annotation for it in declared.parameters.values() if it.default is it.empty]
    return [str(kind).split(".")[-1].strip("'>") for kind in (*required, declared.return_annotation)]


def test_every_page_has_a_route():
    routed = {page for _, _, page, _ in app.ROUTES}
    pages = {
        function
        for module in {import_module(page.__module__) for page in routed}
        for name, function in getmembers(module, isfunction)
        if not name.startswith("_") and shape(function) == shape(app.ROUTES[0][2])
    }
    assert pages == routed


def test_each_type_that_the_facade_names_can_be_imported_by_an_interface():
    source = ast.parse((ROOT / "skilltrail/repository.py").read_text(encoding="utf-8"))
    for_annotations = next(node for node in source.body if isinstance(node, ast.If))
    imports = (node for node in for_annotations.body if isinstance(node, ast.ImportFrom))
    named = {it.name for node in imports if ".domain." not in node.module for it in node.names}
    assert "Catalog" in named
    assert named - set(import_module("skilltrail.types").__all__) == set()
