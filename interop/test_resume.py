"""The host resumes what each command writes, and sends the model the right history."""

import pytest
from deepseek_harness.errors import JsonRpcError

FIRST_TURN = [("user", "Plan the ferry trip"), ("assistant", "Take the 09:40 from the north pier.")]
SECOND_PROMPT = ("user", "Write a packing list.")
THIRD_TURN = [("user", "Is there a café on board?"), ("assistant", "Yes, on the upper deck.")]
GO_ON = ("user", "Go on.")


def spoken(sent):
    """Leaves out what the host itself tells the model."""
    return [(role, text) for role, text in sent if not text.startswith("Current runtime context.")]


def test_a_damaged_log_resumes_once_it_is_repaired(home):
    session = home.store("damaged/session.v4.jsonl")
    with home.agent() as agent, pytest.raises(JsonRpcError):
        agent.resume_session(session)

    home.run("repair", "--backup", session)

    assert spoken(home.resume(session)) == [
        *FIRST_TURN,
        ("user", "What do the tickets cost?"),
        ("assistant", "Two adults and a child come to 35."),
        ("user", "Check the weather too."),
        ("assistant", "Dry, with a light wind."),
        ("user", "晚上还有船吗？"),
        ("assistant", "有，末班船 21:10 开 ⛴️"),
        GO_ON,
    ]


def test_the_model_receives_a_recovered_reply_once_and_in_its_place(home):
    session = home.store("failed/session.v4.jsonl")
    home.run("recover", "--backup", session)
    home.run("recover", "--backup", session, status=1)

    recovered = ("assistant", "Bring a warm jacket, water, 晕船药 and")
    assert spoken(home.resume(session)) == [*FIRST_TURN, SECOND_PROMPT, recovered, *THIRD_TURN, GO_ON]


@pytest.mark.parametrize(
    ("options", "queued"),
    [([], None), (["--retry"], SECOND_PROMPT), (["--prompt", "Pack for two."], ("user", "Pack for two."))],
    ids=["plain", "retry", "prompt"],
)
def test_a_fork_delivers_only_the_prompt_that_was_asked_for_and_only_once(home, options, queued):
    fork = home.run("fork-at", home.store("failed/session.v4.jsonl"), "--turn", "2", *options)

    queued_turn = [queued, ("assistant", "Noted.")] if queued else []
    assert spoken(home.resume(fork)) == [*FIRST_TURN, *queued_turn, GO_ON]
    assert len(home.model.conversations) == (2 if queued else 1)


def test_an_upgraded_log_resumes(home):
    session = home.store("older/beans.v0.jsonl")
    home.run("upgrade", session)

    assert spoken(home.resume(session)) == [
        ("user", "How many bean seeds are left?"),
        ("user", "It is April."),
        ("assistant", "Twelve, 十二。"),
        GO_ON,
    ]


def test_a_log_that_the_host_will_not_migrate_resumes_once_it_is_upgraded(home):
    session = home.store("older/roses.v0.jsonl")
    home.run("upgrade", "--lossy", session)

    kept = [("user", "When do I prune roses?"), ("user", "Frost is due."), ("assistant", "In March.")]
    assert spoken(home.resume(session)) == [*kept, GO_ON]
