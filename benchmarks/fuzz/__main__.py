import sys

from benchmarks.fuzz import KINDS


def main(count: str = "50000", seed: str = "0") -> None:
    crashed = False
    for kind, fuzz in KINDS.items():
        counts, slowest, crashes = fuzz(int(count), int(seed))
        print(
            f"{counts.total():,} {kind}: {dict(counts)}, the slowest in {slowest * 1000:.0f} ms",
            *crashes,
            sep="\n",
        )
        crashed |= bool(crashes)
    sys.exit(crashed)


if __name__ == "__main__":
    main(*sys.argv[1:])
