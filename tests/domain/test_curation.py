from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.curation import share_flagged
from skilltrail.domain.learning.curation import Outcomes, archive_reason, rollback_reason


def day(number):
    return None if number is None else datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def reason_to_archive(changed=0, used=None, made_by_agent=True):
    return archive_reason(
        made_by_agent=made_by_agent, changed_at=day(changed), last_used=day(used), now=day(40)
    )


def test_a_fall_is_reported_with_its_evidence():
    assert rollback_reason(Outcomes(45, 5), Outcomes(30, 20)) == (
        "This revision succeeded in 30 of 50 uses (60%), against 45 of 50 uses (90%) for the one before "
        "(Fisher's exact test, one-sided, p = 0.0005)."
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((0, 0), (0, 50)),
        ((50, 0), (0, 0)),
        ((50, 0), (0, 9)),
        ((2, 0), (5, 5)),
        ((30, 20), (45, 5)),
        ((90_000, 10_000), (88_000, 12_000)),
    ],
)
def test_thin_evidence_a_rise_or_a_slight_fall_is_not_flagged(before, after):
    assert rollback_reason(Outcomes(*before), Outcomes(*after)) is None


def test_a_fall_is_flagged_after_millions_of_uses_too():
    assert "p < 0.0001" in rollback_reason(Outcomes(9_000_000, 1_000_000), Outcomes(600_000, 400_000))


def test_a_fall_from_90_to_60_percent_is_flagged_within_50_uses():
    assert share_flagged(0.9, 0.6, uses_before=100, uses_after=50, trials=500) > 0.95


@pytest.mark.parametrize("rate", [0.6, 0.9])
def test_under_5_percent_of_unchanged_skills_are_flagged_by_looking_after_every_use(rate):
    assert share_flagged(rate, rate, uses_before=50, uses_after=150, trials=2000) < 0.05


def test_an_agents_skill_unused_for_30_days_is_proposed_for_archiving():
    assert "was last used on 2026-01-11" in reason_to_archive(used=10)
    assert "has no recorded use" in reason_to_archive(used=None)


@pytest.mark.parametrize("facts", [{"made_by_agent": False}, {"used": 11}, {"changed": 11, "used": 1}])
def test_a_persons_skill_and_one_lately_used_or_changed_are_left_alone(facts):
    assert reason_to_archive(**facts) is None
