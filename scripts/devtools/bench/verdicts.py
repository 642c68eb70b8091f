"""Compare a measured figure with its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    subject: str
    figure: float
    unit: str
    least: float | None = None
    most: float | None = None

    @property
    def met(self) -> bool:
        too_low = self.least is not None and self.figure < self.least
        return not too_low and (self.most is None or self.figure <= self.most)

    def __str__(self) -> str:
        bounds = (("at least", self.least), ("at most", self.most))
        target = "".join(f"{word} {it:g}{self.unit}" for word, it in bounds if it is not None)
        judged = f" ({target}): {'met' if self.met else 'MISSED'}" if target else ""
        return f"{self.subject}: {self.figure:.2f}{self.unit}{judged}"
