import pytest

from tests.support import BODY


@pytest.fixture
def deploy(repository):
    """A skill in its second revision, which added a reference."""
    repository.create("deploy", BODY, approve=True)
    repository.write_file("deploy", "references/notes.md", "# Notes\n\nMind the quota.\n", approve=True)


@pytest.fixture
def self_approval(repository):
    repository.change_policy(lambda policy: policy.with_self_approval(True))


@pytest.fixture
def contributor(visitor_of):
    return visitor_of().sign_in("user:lin", "contributor")


@pytest.fixture
def reader(visitor_of):
    return visitor_of().sign_in("user:rae", "reader")
