"""The rows of the table, how each is judged against its target, and their Markdown."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Callable

Unit = Callable[[float], str]
HEADINGS = "Row", "Measure", "Input", "Sonde", "Beside", "Ratio", "Target", "Result"


def digits(value: float) -> str:
    """At least three that are significant."""
    return f"{value:,.{2 if abs(value) < 9.995 else 1 if abs(value) < 99.95 else 0}f}"


def duration(ns: float) -> str:
    for unit, size in ("s", 1e9), ("ms", 1e6), ("µs", 1e3):
        if abs(ns) >= size:
            return f"{digits(ns / size)} {unit}"
    return f"{digits(ns)} ns"


def megabytes(size: float) -> str:
    return f"{digits(size / 1e6)} MB"


def percent(share: float) -> str:
    return f"{share:.1%}"


def counted(count: float, what: str) -> str:
    return f"{digits(count / 1e6)} M {what}" if count >= 1e6 else f"{count:,.0f} {what}"


@dataclass(frozen=True)
class Row:
    name: str
    measure: str
    input: str
    value: float | None  # None if there is nothing to measure; the remark then says why.
    unit: Unit = duration
    remark: str = ""
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None

    def at_most(self, limit: float) -> "Row":
        met = None if self.value is None or self.value < 0 else self.value <= limit
        return replace(self, target=f"≤ {self.unit(limit)}", met=met)

    def beside(self, peer: str, value: float | None, most: Fraction | float = 0) -> "Row":
        """Adds a peer's figure, if it was measured, and the largest ratio that meets the target."""
        row = self
        if most:
            row = replace(row, target=f"≤ {most}" if isinstance(most, Fraction) else f"≤ {most}×")
        if value is None:
            return row
        row = replace(row, peer=f"{peer} {self.unit(value)}")
        # A difference of two runs may come out below zero, which is no ground for a verdict.
        if self.value is None or self.value <= 0 or value <= 0:
            return row
        ratio = self.value / value
        as_fraction = isinstance(most, Fraction) if most else ratio < 0.2
        shown = f"1/{1 / ratio:.1f}" if as_fraction and ratio < 1 else f"{ratio:.2f}×"
        return replace(row, ratio=shown, met=ratio <= most if most else row.met)

    def cells(self) -> tuple[str, ...]:
        figure = "" if self.value is None else self.unit(self.value)
        ours = ", ".join(filter(None, (figure, self.remark)))
        verdicts = {None: "not judged" if self.target else "", True: "met", False: "**missed**"}
        result = verdicts[self.met]
        return self.name, self.measure, self.input, ours, self.peer, self.ratio, self.target, result


def markdown(rows: list[Row]) -> str:
    """Padded, so that it reads well in a terminal too. A column that no row fills is left out."""
    columns = [column for column in zip(HEADINGS, *map(Row.cells, rows)) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    heading, *body = zip(*columns)
    lines = heading, ["-" * width for width in widths], *body
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
