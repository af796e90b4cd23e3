"""Times every command beside the real host's load of the same input, and prints Markdown tables."""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

from bench import inputs, measure
from bench.conversation import FAILED_TURN
from bench.inputs import Recipe
from bench.measure import Command, Cost
from interop import build

RECOVER = "recover {log} --turn {failed} --backup"
ON_A_LOG = [
    Command("validate"),
    Command("list"),
    Command("show {log}"),
    Command("show {log} --format markdown"),
    Command("fork-at {log} --turn {middle}"),
    Command(RECOVER),
    Command("diff {log}", status=1, after=RECOVER),
    Command("restore {log}", after=RECOVER),
    Command("attach {log}"),
]
ON_DAMAGE = [Command("validate", status=1), Command("repair --backup")]
CASES = {
    "small": (Recipe(2), [*ON_A_LOG, Command("explain seq-gap"), Command("completions bash")]),
    "large": (Recipe(200), ON_A_LOG),
    "one-frame": (Recipe(200, framing="one frame"), ON_A_LOG),
    "plain": (Recipe(200, framing="plain"), ON_A_LOG),
    "store": (Recipe(300, sessions=200), [Command("validate"), Command("list"), Command("repair --backup")]),
    "one-fault": (Recipe(200, faults=1), ON_DAMAGE),
    "many-faults": (Recipe(60, faults=10_000), ON_DAMAGE),
    "v0": (Recipe(230, version=0), [Command("upgrade")]),
}


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__, epilog=f"Inputs: {', '.join(CASES)}.")
    parser.add_argument("filter", nargs="?", default="", help="a regex for 'INPUT COMMAND', such as '^large validate'")
    parser.add_argument("--scale", type=float, default=1, help="multiplies sizes, sessions and faults (default: 1)")
    parser.add_argument("--runs", type=int, default=5, help="each time is the median of so many (default: 5)")
    parser.add_argument("--seed", type=int, default=1, help="of the generated logs (default: 1)")
    parser.add_argument("--bin", type=Path, help="the program to time (default: a fresh release build)")
    parser.add_argument("--no-host", action="store_true", help="leave out the host")
    return parser.parse_args()


def cells(cost: Cost | None) -> list[str]:
    if cost is None:
        return ["-", "-"]
    return [f"{cost.seconds * 1e3:,.1f} ms", f"{cost.peak_bytes / 1e6:,.0f} MB"]


def print_table(head: list[str], rows: list[list[str]], text_columns: int) -> None:
    rule = ["---"] * text_columns + ["---:"] * (len(head) - text_columns)
    print(*(f"| {' | '.join(row)} |" for row in [head, rule, *rows]), "", sep="\n")


def main() -> None:
    args = options()
    chosen = {
        name: (recipe.scaled(args.scale), wanted)
        for name, (recipe, commands) in CASES.items()
        if (wanted := [command for command in commands if re.search(args.filter, f"{name} {command.line}")])
    }
    if not chosen:
        sys.exit(f"no input and command match {args.filter!r}")
    program = args.bin or build.program("release")

    described, timed = [], []
    for name, (recipe, commands) in chosen.items():
        root, contents = inputs.store(recipe, args.seed)
        print(f"{name}: {root}", file=sys.stderr)
        logs = measure.logs_in(root)
        # The host stops at the first fault, so it gets the same log without them.
        sound = replace(recipe, faults=0)
        theirs = None if args.no_host else measure.of_host(inputs.store(sound, args.seed)[0], args.runs)
        counts = [f"{count:,}" for count in (len(logs), contents.rows, contents.faults)]
        sizes = [f"{size / 1e6:,.1f} MB" for size in (contents.text_bytes, sum(log.stat().st_size for log in logs))]
        described.append([name, f"V{recipe.version}, {recipe.framing}", *counts, *sizes, *cells(theirs)])

        values: dict[str, object] = {"log": logs[0].parent.name, "middle": contents.turns // 2, "failed": FAILED_TURN}
        for command in commands:
            ours = measure.of_command(program, command, root, values, args.runs)
            shown = command.line.replace(" {log}", "").format_map(values)
            timed.append([name, f"`{shown}`", *cells(ours), f"{theirs.seconds / ours.seconds:.1f}x" if theirs else "-"])

    print_table(
        ["Input", "Form", "Logs", "Rows", "Faults", "Text", "Stored", "Host's load", "Host's peak"], described, 2
    )
    print_table(["Input", "Command", "Time", "Peak memory", "Host's load / time"], timed, 2)


main()
