"""The version of the server's API. Each side states its own, so a client can say which one to upgrade."""

VERSION_HEADER = "Skilltrail-Api-Version"
# It goes up in a release whose requests or answers gain anything.
API_VERSION = 2
# How a server of any release begins its answer to a route that it lacks.
NO_SUCH_ROUTE = "The API has no such route"


def stated_version(header: str | None) -> int:
    """The version that the other side states. The first release states none."""
    return int(header) if header and header.isdecimal() and len(header) < 9 else 1
