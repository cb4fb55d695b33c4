"""Runs the races and then the features, or only those whose names hold one of the arguments."""

from __future__ import annotations

import sys
import tempfile

from benchmarks import features, race
from benchmarks.races import races


def main(words: list[str]) -> None:
    def wanted(name: str) -> bool:
        return not words or any(word in name for word in words)

    print("| Work | microbp, µs | Ratio | Target | Peers, µs | Peak MB: microbp, fastest peer |")
    print("|---|--:|--:|--:|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for contest in filter(lambda contest: wanted(contest.name), races(folder)):
            scores = race.run(contest)
            ours = scores.pop("microbp")
            peers = sorted(scores.items(), key=lambda item: item[1].microseconds)
            ratio = peers[0][1].microseconds / ours.microseconds
            cells = [
                contest.name,
                figure(ours.microseconds),
                f"{ratio:.2f}×",
                f"{contest.target:g}×" + (" **missed**" if ratio < contest.target else ""),
                "; ".join(f"{name} {figure(score.microseconds)}" for name, score in peers),
                f"{ours.megabytes:.0f}, {peers[0][1].megabytes:.0f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)

    if wanted("memory per operation"):
        from micrograd.engine import Value as Theirs

        from benchmarks.eager import bytes_per_operation
        from microbp import Value

        sizes = [bytes_per_operation(kind) for kind in (Value, Theirs)]
        print("\nMemory per operation: microbp {:.0f} bytes, micrograd {:.0f}.".format(*sizes))

    print("\n| Feature | ms |\n|---|--:|")
    for name, set_up in features.CASES.items():
        if wanted(f"feature: {name}"):
            print(f"| {name} | {figure(1000 * features.seconds(set_up()))} |", flush=True)


def figure(x: float) -> str:
    rounded = float(f"{x:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{x:#.3g}"


if __name__ == "__main__":
    main(sys.argv[1:])
