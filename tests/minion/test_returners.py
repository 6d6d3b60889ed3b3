"""The built-in returners that make reports, and those for PostgreSQL with its pillar source."""

import email
import email.policy
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from saltern.daemon.returners import call_returner
from saltern.errors import PillarError

ID = "web01.example.test"
TABLES = """
CREATE TABLE salt_returns (
    fun varchar(50), jid text, return {0}, id text, success varchar(10), full_ret {0}
);
CREATE TABLE salt_events (tag varchar(255), data {0}, master_id text)
"""
ROWS = f"""
CREATE TABLE t (host text, app text, port int, note text, cost numeric);
INSERT INTO t VALUES ('{ID}', 'web', 80, NULL, 1.5), ('{ID}', 'web', 443, 'tls', 2),
    ('{ID}', 'db', 5432, NULL, 3), ('other', 'mail', 25, NULL, 4)
"""
MINE = "FROM t WHERE host = %s ORDER BY port"


def result(value, retcode=0):
    job = {"fun": "state.apply", "jid": "1", "id": ID, "fun_args": []}
    return job | {"return": value, "retcode": retcode, "success": not retcode}


@pytest.fixture
def database(postgres):
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        info = connection.info
        yield (
            connection,
            {"host": info.host, "port": info.port, "db": info.dbname, "user": info.user},
        )


def test_several_at_once_despite_a_failure(site, capsys):
    site.configure(multi_returner=["nosuch", "local"])
    problem = call_returner(site.context(), "multi_returner", "returner", [{"a": 1}])
    assert (problem.partition(":")[0], capsys.readouterr().out) == ("nosuch", "{'a': 1}\n")


def test_a_highstate_is_reported_only_if_it_changed_or_failed(site):
    site.configure(highstate={"file_output": f"{site.work}/{{id}}", "report_format": "json"})
    file = site.work / ID

    def stats(value, retcode=0):
        assert (
            call_returner(site.context(), "highstate", "returner", [result(value, retcode)]) == ""
        )
        return file.exists() and json.loads(file.read_text())

    assert stats(site.call("state.single", "test.nop", "a")) is False
    report = stats(site.call("state.single", "test.succeed_with_changes", "a"))
    assert {"changed": 1, "__style__": "changed"} in report[0]["stats"]
    assert report[2]["states"][0]["a"][0] == {"function": "test.succeed_with_changes"}
    assert stats(["It does not compile"], 1)[2] == {"errors": ["It does not compile"]}


def receive_mail(server):
    connection, _ = server.accept()
    with connection, connection.makefile("rb") as lines:
        connection.sendall(b"220 ready\r\n")
        while (command := lines.readline().lower()) != b"quit\r\n" and command:
            if command == b"data\r\n":
                connection.sendall(b"354 go on\r\n")
                body = b"".join(iter(lines.readline, b".\r\n"))
            connection.sendall(b"250 fine\r\n")
        connection.sendall(b"221 bye\r\n")
    return email.message_from_bytes(body, policy=email.policy.default)


def test_a_report_by_mail(site):
    failed = result(site.call("state.single", "test.fail_without_changes", "<b>"), 2)
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as threads:
        server.settimeout(60)
        smtp = {"server": "127.0.0.1", "port": server.getsockname()[1], "sender": "a@example.test"}
        smtp |= {"recipients": "b@example.test", "failure_subject": "{id} failed"}
        settings = {"report_delivery": "smtp", "report_format": "html"}
        site.configure(highstate=settings | {f"smtp_{key}": smtp[key] for key in smtp})
        mail = threads.submit(receive_mail, server)
        assert call_returner(site.context(), "highstate", "returner", [failed]) == ""
    page = mail.result().get_content()
    assert (mail.result()["Subject"], "&lt;b&gt;" in page, "<b>" in page) == (f"{ID} failed", 1, 0)


@pytest.mark.parametrize(("name", "column"), [("pgjsonb", "jsonb"), ("postgres", "text")])
def test_postgresql(site, database, name, column):
    connection, settings = database
    site.configure(**{f"returner.{name}.{key}": value for key, value in settings.items()})
    records = [result({"it's": b"\xff"})]
    assert "salt_returns" in call_returner(site.context(), name, "returner", records)
    connection.execute(TABLES.format(column))
    events = [{"tag": "a" * 300, "data": {"text": "\0 \\u0000"}}]
    assert call_returner(site.context(), name, "returner", records) == ""
    assert call_returner(site.context(), name, "event_return", events) == ""
    row = connection.execute("SELECT id, success, return::jsonb FROM salt_returns").fetchone()
    assert row == (ID, "true", {"it's": "\\xff"})
    row = connection.execute("SELECT data::jsonb, master_id FROM salt_events").fetchone()
    assert row == ({"text": "\ufffd \\u0000"}, ID)


def test_pillar_from_postgresql(site, database):
    connection, settings = database
    connection.execute(ROWS)
    queries = {
        "last": f"SELECT app, cost {MINE}",
        "all": {"query": f"SELECT app, port {MINE}", "as_list": True},
        "rows": {"query": f"SELECT app, port, note {MINE}", "depth": 1, "ignore_null": True},
        "lists": {"query": f"SELECT app, port, note {MINE}", "with_lists": "1"},
        "json": {"query": "SELECT '{\"a\": 1}'::jsonb", "as_json": True},
    }
    site.configure(postgres=settings, ext_pillar=[{"postgres": queries}])
    assert site.call("pillar.items") == {
        "last": {"web": "2", "db": "3"},
        "all": {"web": [80, 443], "db": 5432},
        "rows": {"web": {"port": 443, "note": "tls"}, "db": {"port": 5432}},
        "lists": {"web": [None, "tls"], "db": [None]},
        "json": {"a": 1},
    }
    site.configure(ext_pillar=[{"postgres": ["SELECT a, b FROM gone"]}])
    with pytest.raises(PillarError, match="postgres"):
        site.call("pillar.items")
