import pytest

from tests.learning.model_server import ModelServer
from tests.learning.reviews import observe_reviews


@pytest.fixture
def candidate(manager):
    observe_reviews(manager)
    [only] = manager.candidates()
    return only


@pytest.fixture
def model_server(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("SKILLTRAIL_MODEL", "openai-chat:mock")
        yield server
