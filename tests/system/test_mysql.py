"""The extension saltext-mysql, as published, against a real MariaDB and with no Salt installed.

The extension must stay out of the other tests' way, so it has a folder of its own:

    pip install --no-deps --target FOLDER -r tests/system/extensions.txt
    SALTERN_TEST_EXTENSIONS=FOLDER pytest tests/system/test_mysql.py
"""

import os
import subprocess
import sysconfig

import pytest
from support.converging import converge, refusal
from support.fleet import poll
from support.throwaway import BIN, require_tools, throwaway, unavailable

pytestmark = pytest.mark.system

SOCKET = "/run/mysqld/mysqld.sock"


@pytest.fixture(scope="module")
def server():
    require_tools("mariadb", "mariadbd", "mariadb-install-db")
    if not (extensions := os.environ.get("SALTERN_TEST_EXTENSIONS")):
        unavailable("needs SALTERN_TEST_EXTENSIONS, a folder that holds saltext-mysql")
    with throwaway() as root:
        root.copy_in(extensions, sysconfig.get_path("purelib"))
        assert root.run([f"{BIN}/python", "-c", "import salt"], check=False).returncode
        options = ["--no-defaults", "--user=nobody", "--datadir=/srv/mysql"]
        root.run(["install", "-d", "-o", "nobody", "/srv/mysql", os.path.dirname(SOCKET)])
        root.run(["mariadb-install-db", *options, "--skip-test-db"])
        daemon = root.start(["mariadbd", *options, f"--socket={SOCKET}"], stderr=subprocess.DEVNULL)
        assert poll(lambda: root.exists(SOCKET), 30)
        root.configure(**{"mysql.unix_socket": SOCKET, "mysql.user": "root"})
        yield root
    daemon.wait()


def sql(server, statement, *login):
    return server.run(["mariadb", "--no-defaults", "-N", *login, "-e", statement]).stdout


def test_the_states_give_a_user_a_database(server):
    assert "MariaDB" in server.salt_call("mysql.version")
    converge(server, "mysql_database.present", "shop", character_set="utf8mb4")
    converge(server, "mysql_user.present", "clerk", password="s3cret")
    rights = {"grant": "select,create", "database": "shop.*", "user": "clerk"}
    converge(server, "mysql_grants.present", "rights", **rights)
    assert "shop" in sql(server, "show databases", "-uclerk", "-ps3cret")
    converge(server, "mysql_user.absent", "clerk")
    converge(server, "mysql_database.absent", "shop")
    assert "shop" not in sql(server, "show databases")


def test_a_template_calls_its_functions(server):
    sls = "{% for table in salt.mysql.db_tables('mysql') %}\n{{ table }}: test.nop\n{% endfor %}"
    assert "global_priv" in server.apply(sls)


def test_the_server_says_why_it_refuses(server):
    stranger = {"connection_user": "stranger", "connection_pass": "wrong"}
    assert "Access denied" in refusal(server, "mysql_database.present", "x", **stranger)


def test_pillar_comes_from_a_table_and_results_go_to_one(server):
    sql(
        server,
        """create database salt; use salt; grant all on salt.* to salt@localhost identified by 'x';
        create table facts (minion text, name text, value text);
        insert into facts values ('web01.example.test', 'rack', 'r7'), ('other', 'rack', 'r8');
        create table salt_returns (fun text, jid text, `return` text, id text, success text,
            full_ret text)""",
    )
    query = "select name, value from facts where minion = %s"
    login = {"host": "127.0.0.1", "user": "salt", "pass": "x", "db": "salt"}
    server.configure(mysql=login, ext_pillar=[{"mysql": {"site": query}}])
    try:
        server.run([f"{BIN}/salt-call", "--local", "--return=mysql", "pillar.get", "site:rack"])
        stored = sql(server, "select id, fun, `return` from salt.salt_returns")
        assert stored.split() == ["web01.example.test", "pillar.get", '"r7"']
        sql(server, "drop table salt.facts")
        broken = server.run([f"{BIN}/salt-call", "--local", "pillar.items"], check=False)
        assert broken.returncode
        assert "doesn't exist" in broken.stdout + broken.stderr
    finally:
        server.configure(mysql={}, ext_pillar=[])
