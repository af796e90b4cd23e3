import json
import os
import subprocess

import pytest

from interop import build, host, layout
from interop.model import serve


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="write testdata/verdicts.json anew, and run nothing else")


def pytest_collection_modifyitems(config, items):
    if config.getoption("record"):
        items[:] = [item for item in items if item.path.name == "test_verdicts.py"]


class Home:
    """A dsh home that the host and dsh-session share."""

    def __init__(self, path, program, model):
        self.path, self.program, self.model = path, program, model
        self.root = path / "sessions"

    def store(self, name, edit=lambda body: body):
        """Files a log of testdata as the host would have, with a working directory that exists. Returns its id."""
        first, body = (build.PROJECT / "testdata" / name).read_bytes().split(b"\n", 1)
        header = json.loads(first) | {"cwd": str(self.path)}
        frames = layout.frame(f"{json.dumps(header)}\n".encode()) + layout.frame(edit(body))
        layout.place(self.root, header, is_compressed=True).write_bytes(frames)
        return header["id"]

    def log(self, session):
        return next(self.root.glob(f"*/{session}/session.v4.jsonl.zstd"))

    def run(self, *words, status=0, **options):
        env = os.environ | {"DSH_HOME": str(self.path)}
        run = subprocess.run([self.program, *words], env=env, capture_output=True, text=True, check=False, **options)
        assert run.returncode == status, run.stdout + run.stderr
        return run.stdout.strip()

    def agent(self):
        return host.agent(self.path, self.model)

    def resume(self, session):
        """Has the host finish a turn. Returns the texts that the model was last sent, each with its role."""
        with self.agent() as agent:
            assert agent.resume_session(session).run("Go on.").finish_reason == "completed"
        self.assert_loads(session)
        return [
            (message["role"], block["text"])
            for message in self.model.conversations[-1]
            for block in message["content"]
            if block["type"] == "text"
        ]

    def assert_loads(self, session):
        [theirs] = host.load_stored([self.log(session)])
        [ours] = json.loads(self.run("validate", "--host", "stock", "--format", "json", session))["logs"]
        assert (theirs.error, theirs.events) == (None, ours["events"])


@pytest.fixture(scope="session")
def program():
    return build.program("dev")


@pytest.fixture
def home(tmp_path, program):
    with serve() as model:
        yield Home(tmp_path.resolve(), program, model)
