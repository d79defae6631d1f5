"""A receipt as JSON: for a server's answer, and for the record that a request was carried out."""

from __future__ import annotations

from typing import Any

from skilltrail.domain import errors
from skilltrail.domain.errors import SkillError
from skilltrail.domain.results import Outcome
from skilltrail.service.ports import Receipt


def encode_error(error: SkillError) -> dict[str, Any]:
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return {"error": kind.__name__, "message": str(error)}


def decode_error(fields: dict[str, Any]) -> SkillError:
    kind: type[SkillError] = getattr(errors, fields["error"], SkillError)
    return kind(fields["message"])


def encode_receipt(receipt: Receipt) -> dict[str, Any]:
    return {
        "results": [encode_error(r) if isinstance(r, SkillError) else r._asdict() for r in receipt.results],
        "first": receipt.positions.start,
        "position": receipt.positions.stop - 1,
        "erased": receipt.erased,
    }


def decode_receipt(fields: dict[str, Any]) -> Receipt:
    results = [
        decode_error(result) if "error" in result else Outcome(**result) for result in fields["results"]
    ]
    return Receipt(results, range(fields["first"], fields["position"] + 1), fields["erased"])


def for_keeping(receipt: Receipt) -> Receipt:
    """A refusal can quote a skill, and a kept receipt is out of an erasure's reach."""
    message = "This command was refused when its request first arrived; send it anew to see why."
    return receipt._replace(
        results=[
            decode_error(encode_error(result) | {"message": message})
            if isinstance(result, SkillError)
            else result
            for result in receipt.results
        ]
    )
