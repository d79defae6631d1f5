"""Says where a text holds credentials, without ever holding their values."""

from typing import NamedTuple

from skilltrail.domain.secrets.scanner import SecretMatch, scan
from skilltrail.domain.secrets.values import is_example, is_stock_phrase


class Credential(NamedTuple):
    """Where a credential is and of what kind, without its value."""

    line: int
    kind: str
    certain: bool


def find_credentials(text: str) -> list[Credential]:
    """The unmistakable credentials and the likely ones, in order. Lines count from 1."""
    return _credentials(text, scan(text))


def find_unmistakable(text: str) -> list[Credential]:
    """Only vendors' tokens and private keys, which takes a fraction of the time."""
    return [found for found in _credentials(text, scan(text, certain_only=True)) if found.certain]


def _credentials(text: str, hits: list[SecretMatch]) -> list[Credential]:
    credentials: list[Credential] = []
    line, counted, covered = 1, 0, 0
    for start, end, rule in sorted(hits, key=lambda hit: (hit.start, not hit.rule.certain)):
        if not rule.certain and is_stock_phrase(text[start:end]):
            continue
        line += text.count("\n", counted, start)
        counted = start
        found = Credential(line, rule.kind, rule.certain and not is_example(text[start:end]))
        if start >= covered:
            credentials.append(found)
        elif found.certain and not credentials[-1].certain:
            credentials[-1] = found
        covered = max(covered, end)
    return credentials
