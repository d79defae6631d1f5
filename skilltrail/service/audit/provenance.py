"""Where an approval's token came from, and whether two names may be one person."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Literal, NamedTuple

from skilltrail.domain.event_types import OFFERING
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.service.library import Library
from skilltrail.service.team.tokens import Tokens

_NEW_TOKEN = timedelta(minutes=15)


class TokenOrigin(NamedTuple):
    """Who issued a token and, if that leads to a party to the same proposal, who issued theirs."""

    issuers: tuple[str, ...]
    # What the last of them did with the proposal, under another name than the approver's.
    also: Literal["approved", "proposed"] | None = None
    # Why the two may be one person. In a team with one admin, `also` alone is true of honest approvals too.
    doubt: str | None = None

    @property
    def words(self) -> str:
        chain = ", whose token is from ".join(self.issuers) or "someone unknown"
        also = f", who also {self.also} it" if self.also else ""
        return f"issued by {chain}{also}" + (f"; may be one person: {self.doubt}" if self.doubt else "")


class TokenHistory:
    """The tokens' events. It keeps what it has looked up."""

    def __init__(self, library: Library) -> None:
        self._trail = library.trail.as_found()
        self.issuer = cache(Tokens(library).issuer)
        self._events = cache(self._trail.token_events)

    def provenance(self, approval: HistoryEntry, thread: Sequence[HistoryEntry]) -> TokenOrigin:
        """`thread` has the entries of the approval's proposal."""
        others = [it for it in thread if (it.seen_by or it.actor) != approval.actor]
        issuers, is_new = [], False
        for issuer, created in self._chain(approval.token):
            issuers.append(issuer)
            # People make their own tokens for the command line, which shows nothing.
            if created and issuer != created.detail("bearer"):
                is_new |= _time(approval) - _time(created) < _NEW_TOKEN
            did = {it.event for it in others if issuer == (it.seen_by or it.actor)}
            if "approved" in did or not did.isdisjoint(OFFERING):
                doubt = "the token was minutes old" if is_new else self._idleness(approval, len(thread))
                return TokenOrigin(tuple(issuers), "approved" if "approved" in did else "proposed", doubt)
        return TokenOrigin(tuple(issuers[:1]))

    def _chain(self, token: str | None) -> Iterator[tuple[str, HistoryEntry | None]]:
        """A token's issuer and event, then those of the token that it was issued with, and so on."""
        seen = set()
        while token and token not in seen and (issuer := self.issuer(token)):
            seen.add(token)
            created = next((it for it in self._events(token) if it.event == "token_created"), None)
            yield issuer, created
            token = created.token if created else None

    def _idleness(self, approval: HistoryEntry, thread_length: int) -> str | None:
        deeds = self._trail.entries(Selection(actor=approval.actor), limit=thread_length + 1)
        is_idle = all(it.id == approval.id for it in deeds)
        return f"{approval.actor} has done nothing else" if is_idle else None


def _time(entry: HistoryEntry) -> datetime:
    return datetime.fromisoformat(entry.timestamp)
