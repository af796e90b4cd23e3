"""testdata/verdicts.json holds the host's own verdicts. `cargo test` holds `validate` to the same file."""

import json

from interop import host, layout
from interop.build import PROJECT

TESTDATA = PROJECT / "testdata"
VERDICTS = TESTDATA / "verdicts.json"


def test_the_host_gives_the_recorded_verdicts(pytestconfig):
    logs = sorted([*TESTDATA.rglob("*.jsonl"), *TESTDATA.rglob("*.jsonl.zstd")])
    logs = [log for log in logs if layout.header_of(log)["version"] == 4]
    verdicts = {
        log.relative_to(TESTDATA).as_posix(): {"loads": answer.error is None, "events": answer.events}
        for log, answer in zip(logs, host.load(logs), strict=True)
    }
    if pytestconfig.getoption("record"):
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(verdict)}" for name, verdict in verdicts.items())
        VERDICTS.write_text(f"{{\n{lines}\n}}\n")
    assert verdicts == json.loads(VERDICTS.read_text())
