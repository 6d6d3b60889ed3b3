import subprocess
import sys
from textwrap import dedent

PRELUDE = """
from saltern import logs
logs.configure([logs.Sink("warning", "%(levelname)s %(message)s", "")])
log = logs.Log("test")
"""


def logged(script):
    """Logging belongs to a whole process, so each test gets its own."""
    argv = [sys.executable, "-c", PRELUDE + dedent(script)]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stderr


def test_secrets_and_control_characters_are_kept_out_of_tracebacks_too():
    text = logged("""
        logs.censor(lambda text: text.replace("hunter2", "***"))
        try:
            raise ValueError("hunter2 \\x1b[2J")
        except ValueError:
            log.exception("with %s", "hunter2")
    """)
    assert text.startswith("ERROR with ***\nTraceback")
    assert text.endswith("ValueError: *** \\x1b[2J\n")


def test_a_slip_in_a_log_call_fails_nothing():
    assert logged("log.error('%d', 'one')") == "ERROR %d ('one',)\n"


def test_a_peer_cannot_flood_the_log():
    text = logged("""
        complaints = logs.Throttled(log)
        for peer in "aaba":
            complaints.warning(peer, "from %s", peer)
    """)
    assert text == "WARNING from a\nWARNING from b\n"
