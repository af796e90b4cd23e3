"""Starts the real host: always in a scratch home, with telemetry off and a mock model on loopback."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from deepseek_harness import DeepSeekHarness
from deepseek_harness_runtime import resolve_bundled_launch_args

from interop import layout
from interop.model import Model, serve

PROBE_PROFILE = "sdk-minimal"


@dataclass
class Answer:
    seconds: float
    # The most memory, in bytes, that the host's process had held by then.
    peak: int
    error: str | None = None
    events: int | None = None
    ids: list[str] | None = None


def environment(home: Path, model: Model) -> dict[str, str]:
    return {
        "DSH_HOME": str(home),
        "DSH_TELEMETRY_MODE": "DISABLED",
        "DSH_TELEMETRY_OTLP_URL": model.url,
        "DEEPSEEK_BASE_URL": model.url,
        "DEEPSEEK_API_KEY": "mock",
    }


def agent(home: Path, model: Model) -> DeepSeekHarness:
    """The whole host, which resumes the compressed sessions in `home` and runs their turns."""
    return DeepSeekHarness(
        cwd=str(home), env=environment(home, model), initialize_timeout_seconds=120, request_timeout_seconds=120
    )


def listing(root: Path) -> Answer:
    """The sessions that the host finds in a store of compressed logs."""
    return ask([{"root": str(root), "compression": "zstd"}])[0]


def load_stored(logs: Iterable[Path]) -> list[Answer]:
    """Loads logs that lie in their places in stores, one after the other."""
    return ask(
        [
            {
                "root": str(log.parents[2]),
                "compression": "zstd" if log.suffix == ".zstd" else "none",
                "id": layout.header_of(log)["id"],
            }
            for log in logs
        ]
    )


def load(logs: Iterable[Path]) -> list[Answer]:
    """Loads a copy of each log, in a store of its own."""
    with TemporaryDirectory() as scratch:
        copies = []
        for number, log in enumerate(logs):
            copy = layout.place(Path(scratch, str(number)), layout.header_of(log), is_compressed=log.suffix == ".zstd")
            copies.append(shutil.copyfile(log, copy))
        return load_stored(copies)


def ask(questions: list[dict[str, str]]) -> list[Answer]:
    with TemporaryDirectory() as scratch, serve() as model:
        home = Path(scratch)
        command = [*resolve_bundled_launch_args(), "--profile", PROBE_PROFILE]
        env = os.environ | environment(home, model)
        # This makes the profile's folder, the one place from which a plugin can import the host's packages.
        subprocess.run([*command, "--dump-default-config"], env=env, stdout=subprocess.DEVNULL, check=True)
        probe = shutil.copy(Path(__file__).with_name("probe.mjs"), home / "profiles" / PROBE_PROFILE)

        asked, answered, patch = home / "questions.json", home / "answers.json", home / "probe.yml"
        asked.write_text(json.dumps(questions))
        plugin = {"id": "probe", "name": str(probe), "config": {"questions": str(asked), "answers": str(answered)}}
        patch.write_text(json.dumps([{"insert": [plugin]}]))
        # An open standard input keeps the host alive until the probe is done.
        with subprocess.Popen([*command, "--patch", str(patch)], env=env, stdin=subprocess.PIPE) as process:
            status = process.wait()
        if not answered.exists():
            raise ChildProcessError(f"the host ended with status {status} before it answered")
        return [Answer(**answer) for answer in json.loads(answered.read_text())]
