"""What `--waiting` does about an eval that failed earlier."""

from tests.evals.support import OPTIONS


def test_crashed_runs_are_tried_again_and_a_real_failure_is_named(cli, harmful):
    assert cli("eval", "--waiting", "--runner", "false", "--self-graded").status == 1
    assert "Worse" in cli("eval", "--waiting", *OPTIONS).out
    again = cli("eval", "--waiting", *OPTIONS)
    assert (again.status, f"failed earlier on {harmful} (words)" in again.err) == (0, True)
