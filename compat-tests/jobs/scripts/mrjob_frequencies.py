"""An mrjob job of two steps: counts words, then lists the words that have each count."""

from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep


class Frequencies(MRJob):
    SORT_VALUES = True

    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.split, combiner=self.add, reducer=self.invert),
            MRStep(reducer=self.gather),
        ]

    def split(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            self.increment_counter("Words", "Seen")
            yield word, 1

    def add(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def invert(self, word: str, counts: Iterator[int]) -> Iterator[tuple[int, str]]:
        if word == "POISON":
            raise ValueError("this word is poisoned")
        yield sum(counts), word

    def gather(self, count: int, words: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        yield count, list(words)


if __name__ == "__main__":
    Frequencies.run()
