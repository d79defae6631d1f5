"""How a token's MCP server learns of a change."""

from unittest import mock

import anyio

from skilltrail.adapters.agents import mcp_server
from tests.team.conftest import land
from tests.team.places import eventually
from tests.team.test_streams import mcp_client


def test_it_waits_for_the_history_to_grow_and_then_tells_its_subscriber(server, monkeypatch):
    monkeypatch.setattr(mcp_server, "POLL_SECONDS", 0)
    monkeypatch.setattr("skilltrail.adapters.team.mcp_servers.RECHECK_SECONDS", 60)
    notifier, waiting = mcp_server._ResourceNotifier, server.app._changes._waiting
    spy = mock.patch.object(notifier, "_offered", autospec=True, side_effect=notifier._offered)

    async def subscribe():
        async with (
            mcp_client(server, "agent:bot") as client,
            client.listen(resources_list_changed=True) as news,
        ):
            eventually(lambda: any(seen > 0 for seen, _ in list(waiting.values())))
            assert looks.call_count <= 3
            land(server)
            with anyio.fail_after(30):
                return await anext(aiter(news))

    with spy as looks:
        assert type(anyio.run(subscribe)).__name__ == "ResourcesListChanged"
