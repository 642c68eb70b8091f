"""Make a history smaller for as long as it shows the same kind of difference."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from .judge import Verdict
from .model import Block, Config, History, Kind, Link
from .render import case_text

Cut = Callable[[History], History]


@dataclass
class Shrinker:
    judge: Callable[[History], Verdict]
    history: History
    verdict: Verdict
    tries: int  # how many more histories may be run
    refused: set[str] = field(default_factory=set)

    def shrink(self) -> None:
        self.history = self.history[: len(self.verdict.errors)]
        before = None
        while self.history != before and self.tries > 0:
            before = self.history
            self._drop_steps()
            for cuts in (_blocks, _words, _edits, _details):
                self._try_all(list(cuts(self.history)))
                if cuts is _blocks:
                    self._drop_steps()

    def _drop_steps(self) -> None:
        for at in reversed(range(len(self.history) - 1)):
            self._try(self.history[:at] + self.history[at + 1 :])

    def _try_all(self, cuts: list[Cut]) -> None:
        """Most cuts do no harm, so they are tried many at a time, and halved if that fails."""
        smaller = self.history
        for cut in cuts:
            smaller = cut(smaller)
        if not self._try(smaller) and len(cuts) > 1:
            self._try_all(cuts[len(cuts) // 2 :])
            self._try_all(cuts[: len(cuts) // 2])

    def _try(self, history: History) -> bool:
        text = case_text("case", history)
        if text == case_text("case", self.history):
            self.history = history
            return True
        if not history or text in self.refused or self.tries <= 0:
            return False
        self.tries -= 1
        verdict = self.judge(history)
        if verdict.kind != self.verdict.kind:
            self.refused.add(text)
            return False
        self.history, self.verdict = history[: len(verdict.errors)], verdict
        return True


def _all_blocks(history: History) -> list[Block]:
    return [block for revision in history for block in revision.config.walk()]


def _blocks(history: History) -> Iterator[Cut]:
    for number in dict.fromkeys(it.number for it in _all_blocks(history)):
        yield partial(_without_block, number)


def _words(history: History) -> Iterator[Cut]:
    for word in dict.fromkeys(word for it in history for word in (*it.flags, *it.shell)):
        yield partial(_without_word, word)


def _edits(history: History) -> Iterator[Cut]:
    for at in range(1, len(history)):
        for block in history[at].config.walk():
            if history[at - 1].config.blocks.get(block.number, block) != block:
                yield partial(_without_edit, at, block.number)


def _details(history: History) -> Iterator[Cut]:
    blocks = [it for it in _all_blocks(history) if it.kind != Kind.MOVED]
    details = ((it.number, detail) for it in blocks for detail in (*it.traits, *it.links))
    for number, detail in dict.fromkeys(details):
        yield partial(_without_detail, number, detail)


def _without_block(number: int, history: History) -> History:
    return tuple(replace(it, config=it.config.without(number)) for it in history)


def _without_word(word: str, history: History) -> History:
    def others(words: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(it for it in words if it != word)

    return tuple(replace(it, flags=others(it.flags), shell=others(it.shell)) for it in history)


def _without_edit(at: int, number: int, history: History) -> History:
    """Give a block from the start the form that it has in step `at`."""
    if at >= len(history):
        return history
    block = history[at].config.blocks[number]
    earlier = (
        replace(it, config=_edited(it.config, number, lambda _: block)) for it in history[:at]
    )
    return (*earlier, *history[at:])


def _without_detail(number: int, detail: object, history: History) -> History:
    def edit(block: Block) -> Block:
        if isinstance(detail, Link):
            return replace(block, links=tuple(it for it in block.links if it != detail))
        return block.with_trait(str(detail), None)

    return tuple(replace(it, config=_edited(it.config, number, edit)) for it in history)


def _edited(config: Config, number: int, edit: Callable[[Block], Block]) -> Config:
    return config.with_block(edit(config.blocks[number])) if number in config.blocks else config
