"""Times one command as a whole process, or the host's load of a store."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.inputs import CACHE
from interop import host


@dataclass(frozen=True)
class Command:
    # {log}, {middle} and {failed} stand for the first session, its middle turn and its first failed turn.
    line: str
    status: int = 0
    # A command that has to run first, off the clock.
    after: str | None = None


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


def logs_in(root: Path) -> list[Path]:
    return sorted(root.glob("*/*/session*.jsonl*"))


def of_host(root: Path, runs: int) -> Cost | None:
    """The time is that of the loads alone, without the host's start. None if it cannot load a log."""
    try:
        rounds = [host.load_stored(logs_in(root)) for _ in range(runs)]
    except ChildProcessError:
        return None
    if error := next((answer.error for answer in rounds[0] if answer.error), None):
        print(f"the host refuses: {error}", file=sys.stderr)
        return None
    seconds = median(sum(answer.seconds for answer in answers) for answers in rounds)
    return Cost(seconds, rounds[-1][-1].peak)


def of_command(program: Path, command: Command, root: Path, values: dict[str, object], runs: int) -> Cost:
    def once(*wrapper: str) -> tuple[float, bytes]:
        with TemporaryDirectory(dir=CACHE) as home:
            # No command writes into an existing file, so links are as good as copies.
            shutil.copytree(root, Path(home, "sessions"), copy_function=os.link)
            if command.after:
                execute([str(program), *command.after.format_map(values).split()], home, 0)
            os.sync()
            return execute([*wrapper, str(program), *command.line.format_map(values).split()], home, command.status)

    # A child of Python would count Python's memory as its own. This run also warms the page cache.
    _, report = once("time", "--format", "\n%M")
    return Cost(median(once()[0] for _ in range(runs)), int(report.split()[-1]) * 1024)


def execute(words: list[str], home: str, status: int) -> tuple[float, bytes]:
    env = os.environ | {"DSH_HOME": home}
    start = time.perf_counter()
    run = subprocess.run(words, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    seconds = time.perf_counter() - start
    if run.returncode != status:
        raise SystemExit(f"`{' '.join(words)}` ended with {run.returncode}, not {status}:\n{run.stderr.decode()}")
    return seconds, run.stderr
