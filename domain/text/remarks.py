"""What a viewer must say of a changed file, because its lines do not show it."""

from __future__ import annotations

from skilltrail.domain.text.diff import FileDiff

_EXECUTABLE = "100755"


def remarks_on(diff: FileDiff) -> list[str]:
    """What a viewer must say of a changed file, because its lines do not show it."""
    remarks = list(diff.notes)
    if diff.new_mode == _EXECUTABLE:
        remarks.append("Made executable" if diff.mode_changed else "Executable")
    elif diff.mode_changed:
        remarks.append("No longer executable")
    if diff.binary:
        sizes = " to ".join(f"{size:,}" for size in (diff.old_size, diff.new_size) if size is not None)
        remarks.append(f"Binary, {sizes} bytes")
    return remarks or ([] if diff.hunks else ["Empty file"])
