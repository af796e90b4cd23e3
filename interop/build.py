"""Builds dsh-session."""

import json
import subprocess
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]


def program(profile: str) -> Path:
    command = ["cargo", "build", "--profile", profile, "--message-format", "json-render-diagnostics"]
    messages = subprocess.run(command, cwd=PROJECT, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return next(Path(path) for message in messages if (path := json.loads(message).get("executable")))
