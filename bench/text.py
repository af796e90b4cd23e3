"""Seeded text in an invented language, which compresses about as prose and source code do."""

import random

SYLLABLES = [start + end for start in "bcdfghlmnprstw" for end in ("a", "e", "i", "o", "u", "er", "in", "on", "es")]
STATEMENTS = (
    "    const {0} = await this.{1}({2}, {3})\n",
    "    if ({0}.{1} === undefined) return {2}\n",
    "export function {0}({1}: string, {2}: number): void {{\n",
    '        throw new Error("{0} {1} {2} {3}")\n',
    "    for (const {0} of {1}.{2}) {{\n",
    "    // {0} {1} {2} {3}\n",
    "    }}\n\n",
)


class Text:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        ranks = range(1, 8000)
        words = ["".join(rng.choices(SYLLABLES, k=1 + rank.bit_length() // 6)) for rank in ranks]
        # Zipf's law is worked into the list once, because drawing with weights is slow.
        self.words = rng.choices(words, [1 / rank for rank in ranks], k=50_000)
        chinese = [chr(0x4E00 + rng.randrange(900)) + chr(0x4E00 + rng.randrange(900)) for _ in range(2_000)]
        self.pieces = [f" {word}" for word in self.words] + chinese + [",", ".", ".\n\n", " `", '"'] * 1_200 + ["🙂"]

    def length(self, mean: float) -> int:
        """Mostly short, and now and then very long."""
        return 1 + int(min(self.rng.lognormvariate(-0.5, 1), 30) * mean)

    def tokens(self, mean: float) -> list[str]:
        """Prose in the pieces in which a model streams it."""
        return self.rng.choices(self.pieces, k=2 + self.length(mean))

    def prose(self, mean_tokens: float) -> str:
        return "".join(self.tokens(mean_tokens))

    def code(self, mean_lines: float) -> str:
        count = self.length(mean_lines)
        names = self.rng.choices(self.words, k=8 + count)
        return "".join(line.format(*self.rng.choices(names, k=4)) for line in self.rng.choices(STATEMENTS, k=count))
