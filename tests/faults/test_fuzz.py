"""A taste of `python -m benchmarks.fuzz`, and text of any shape around a secret."""

import shutil
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fuzz import KINDS
from skilltrail import redact
from tests.support import made_up_token
from tests.systems import makes_links


@pytest.mark.parametrize("kind", KINDS)
def test_garbled_input_is_read_or_refused(kind, monkeypatch):
    if kind == "commits" and not shutil.which("git"):
        pytest.skip("git is not installed.")
    if not makes_links():  # Windows refuses, but Wine says that it has made the link.
        monkeypatch.setattr("os.symlink", Mock(side_effect=PermissionError))
    # Commands and commits also write a history, which takes longer.
    result = KINDS[kind](300 if kind in ("commands", "commits") else 1_000, 0)
    assert (result.crashes, set(result.counts)) == ([], {"read", "refused"})


@given(st.text(), st.sampled_from(" \n=:'\"(/"), st.integers(0, 99), st.text())
def test_a_vendors_token_survives_redaction_in_no_text(before, gap, seed, after):
    token = made_up_token(seed)
    assert token[4:] not in str(redact({"note": [f"{before}{gap}{token} {after}"]}))
