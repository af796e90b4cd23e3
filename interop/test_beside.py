"""dsh-session is safe beside a running host, and nothing that it leaves in a store disturbs the host."""

import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

from interop import host


def with_lone_surrogate(body):
    """The host takes such a log, and yet `repair` has work to do in it."""
    return body.replace(b"upper deck.", rb"upper deck \ud83d")


def files_in(folder):
    return {path: (path.stat().st_ino, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def test_a_session_that_the_host_holds_is_read_and_forked_but_never_changed(home):
    session = home.store("failed/session.v4.jsonl", with_lone_surrogate)
    with ThreadPoolExecutor() as pool, home.agent() as agent:
        held = agent.resume_session(session)
        home.model.may_answer.clear()
        turns = pool.submit(lambda: {held.run(f"Question {number}").finish_reason for number in range(10)})
        assert home.model.was_asked.wait(60)

        before = files_in(home.root)
        home.run("validate")
        home.run("repair", "--backup", session, status=3)
        home.run("recover", "--backup", session, status=3)
        assert files_in(home.root) == before
        fork = home.run("fork-at", session, "--turn", "last")

        home.model.may_answer.set()
        while not turns.done():
            home.run("validate", session)
        assert turns.result() == {"completed"}
        assert agent.resume_session(fork).run("Go on.").finish_reason == "completed"

    home.assert_loads(session)
    home.run("repair", "--backup", session)
    home.run("recover", "--backup", session)
    home.assert_loads(session)


def die_at_the_first_write():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))


def test_backups_and_the_files_of_a_killed_run_do_not_disturb_the_list(home):
    damaged, failed = home.store("damaged/session.v4.jsonl"), home.store("failed/session.v4.jsonl")
    home.run("repair", "--backup", damaged)
    for words in (["recover", "--backup", failed], ["fork-at", failed, "--turn", "2"]):
        before = files_in(home.root)
        home.run(*words, status=-signal.SIGXFSZ, preexec_fn=die_at_the_first_write)
        assert any(path.name.endswith("-tmp") for path in files_in(home.root).keys() - before)
    assert list(home.root.rglob("*.bak-*"))

    assert sorted(host.listing(home.root).ids) == sorted([damaged, failed])
    home.resume(failed)

    # The list is fragile enough for this test to mean something.
    shutil.copy(home.log(failed), home.log(failed).parents[1])
    assert host.listing(home.root).error
