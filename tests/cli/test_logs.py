import os
import socket
import subprocess
import sys
from textwrap import dedent

import pytest

from saltern.logs.writer import MAX_QUEUED_BYTES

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


def run_daemon_logging(path, script, level="quiet", **popen):
    prelude = f"""
        import os, sys, time
        from saltern import logs
        fmt, path = "%(message)s", {str(path)!r}
        logs.configure([logs.Sink({level!r}, fmt, ""), logs.Sink("warning", fmt, "", path)])
        logs.never_wait_for_console()
        log = logs.Log("test")
    """
    argv = [sys.executable, "-c", dedent(prelude) + dedent(script)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | popen
    return subprocess.Popen(argv, text=True, **streams)


FLOOD = """
for _ in range(1000):
    log.error("x" * 30_000)
print("flooded", flush=True)
"""


@pytest.mark.parametrize("kind", ["tcp", "unix stream", "unix datagram", "fifo"])
def test_a_destination_that_takes_nothing_stops_nothing(tmp_path, kind):
    path = tmp_path / "log"
    family = socket.AF_INET if kind == "tcp" else socket.AF_UNIX
    style = socket.SOCK_DGRAM if "datagram" in kind else socket.SOCK_STREAM
    with socket.socket(family, style) as s:
        if kind == "fifo":  # opening it hangs, as on a dead mount
            os.mkfifo(path)
        else:
            s.bind(("127.0.0.1", 0) if kind == "tcp" else str(path))
            path = f"tcp://127.0.0.1:{s.getsockname()[1]}" if kind == "tcp" else f"file://{path}"
            if "datagram" not in kind:
                s.listen()
        out, err = run_daemon_logging(path, FLOOD).communicate(timeout=60)
    assert out == "flooded\n"
    assert err.count(f"Cannot log to {path}: it does not keep up") == 1
    assert f"log records did not reach {path}" in err


def test_a_console_that_nobody_reads_stops_nothing(tmp_path):
    with run_daemon_logging(tmp_path / "log", FLOOD, level="warning") as process:
        assert process.wait(60) == 0
    assert "Cannot log to standard error" in (tmp_path / "log").read_text()


def test_every_record_is_written_or_counted(tmp_path):
    os.mkfifo(path := tmp_path / "log")
    with run_daemon_logging(path, FLOOD + "sys.stdin.read()") as process:
        assert process.stdout.readline() == "flooded\n"
        with path.open() as fifo:
            written, notice = next((n, line) for n, line in enumerate(fifo) if line[0] != "x")
    assert written <= MAX_QUEUED_BYTES // 30_000 + 1
    assert notice == f"{1000 - written} log records were dropped\n"


def test_a_fork_repeats_no_record_and_loses_none(tmp_path):
    script = """
        log.error("before")
        if os.fork() == 0:
            log.error("child")
            logs.flush()
            os._exit(0)
        os.wait()
        log.error("after")
    """
    assert run_daemon_logging(tmp_path / "log", script).communicate(timeout=60) == ("", "")
    assert sorted((tmp_path / "log").read_text().split()) == ["after", "before", "child"]


def test_a_collector_gets_syslog_records():
    with socket.socket(type=socket.SOCK_DGRAM) as collector:
        collector.bind(("127.0.0.1", 0))
        collector.settimeout(30)
        url = f"udp://127.0.0.1:{collector.getsockname()[1]}/LOG_LOCAL0"
        run_daemon_logging(url, "log.error('short'); log.warning('x' * 99_999)").communicate()
        assert collector.recv(99_999) == b"<131>short\0"
        assert collector.recv(99_999) == b"<132>".ljust(65_000, b"x") + b"\0"


def test_reopening_gets_past_a_destination_that_has_hung(tmp_path):
    os.mkfifo(path := tmp_path / "log")
    script = f"""
        logs.activate()
        logs.flush()
        log.error("queued")
        os.unlink({str(path)!r})
        logs.reopen()
    """
    run_daemon_logging(path, script).communicate(timeout=60)
    assert path.read_text() == "queued\n"
