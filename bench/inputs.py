"""Writes the stores that the benchmark reads, and keeps them for the next run."""

import json
import random
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import zstandard

from bench.conversation import FAILED_TURN, Conversation
from bench.text import Text
from interop import layout
from interop.build import PROJECT

CACHE = PROJECT / "target/bench"


@dataclass(frozen=True)
class Recipe:
    # Of text, before compression, in all sessions together.
    megabytes: float
    sessions: int = 1
    framing: Literal["many frames", "one frame", "plain"] = "many frames"
    # How many messages lack their id.
    faults: int = 0
    version: int = 4

    def scaled(self, scale: float) -> "Recipe":
        sessions, faults = (
            max(2, round(count * scale)) if count > 1 else count for count in (self.sessions, self.faults)
        )
        return Recipe(self.megabytes * scale, sessions, self.framing, faults, self.version)


@dataclass
class Contents:
    text_bytes: int = 0
    rows: int = 0
    turns: int = 0
    faults: int = 0


def store(recipe: Recipe, seed: int) -> tuple[Path, Contents]:
    """A sessions folder, and what it holds."""
    generator = b"".join(
        Path(__file__).with_name(f"{part}.py").read_bytes() for part in ("text", "conversation", "inputs")
    )
    home = CACHE / f"{zlib.crc32(f'{recipe}{seed}'.encode() + generator):08x}"
    root, summary = home / "sessions", home / "contents.json"
    if not summary.exists():
        shutil.rmtree(home, ignore_errors=True)
        summary.write_text(json.dumps(asdict(write_store(root, recipe, random.Random(seed)))))
    return root, Contents(**json.loads(summary.read_text()))


def write_store(root: Path, recipe: Recipe, rng: random.Random) -> Contents:
    text, contents = Text(rng), Contents()
    # A few sessions hold most of a real store.
    shares = [rng.paretovariate(1.5) - 0.9 for _ in range(recipe.sessions)]
    for share in shares:
        conversation = Conversation(rng, text, recipe.version)
        header = conversation.header()
        body = batches(conversation, recipe.megabytes * 1e6 * share / sum(shares), recipe.faults, contents)
        with layout.place(root, header, is_compressed=recipe.framing != "plain").open("wb") as log:
            pack = bytes if recipe.framing == "plain" else layout.frame
            log.write(pack(encoded([header])))
            if recipe.framing == "one frame":
                with zstandard.ZstdCompressor(write_checksum=True).stream_writer(log) as frame:
                    for batch in body:
                        frame.write(batch)
            else:
                log.writelines(map(pack, body))
    return contents


def batches(conversation: Conversation, size: float, faults: int, contents: Contents) -> Iterator[bytes]:
    """Whole turns, until there are `size` bytes with the faults spread evenly over them."""
    written = 0
    while written < size or contents.faults < faults or conversation.turn <= FAILED_TURN:
        contents.turns += 1
        for rows in conversation.next_turn():
            for row in rows:
                if "message" in row["data"] and contents.faults + 0.5 < faults * min(written / size, 1):
                    del row["data"]["message"]["id"]
                    contents.faults += 1
            batch = encoded(rows)
            written += len(batch)
            contents.rows += len(rows)
            yield batch
    contents.text_bytes += written


def encoded(rows: list[layout.Row]) -> bytes:
    return "".join(f"{json.dumps(row, ensure_ascii=False, separators=(',', ':'))}\n" for row in rows).encode()
