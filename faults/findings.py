"""What a trial saw go wrong."""

from collections import Counter


class Findings:
    """Keeps one example of each kind of fault, the shortest."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    def add(self, kind: str, example: object = "") -> None:
        self.counts[kind] += 1
        self.examples[kind] = min(str(example), self.examples.get(kind, str(example)), key=len)

    def expect(self, holds: object, kind: str, example: object = "") -> None:
        if not holds:
            self.add(kind, example)

    def lines(self) -> list[str]:
        return [f"{count} x {kind}: {self.examples[kind][:1500]}" for kind, count in self.counts.items()]
