"""The `store` setting. No error may show any part of a password."""

import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from saltern.config import load_master
from saltern.errors import ConfigError, StoreError
from saltern.store.shared import connect


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter@127.0.0.1/db",
        "postgresql://me:my@hunter@127.0.0.1/db",
        "postgresql://me:5/hunter@127.0.0.1/db",
        "postgresql://me:hunter/db",
        "postgresql://me:hunter%zz@127.0.0.1/db",
        "postgresql://me:hunter%ff@127.0.0.1/db",
    ],
)
def test_a_bad_url_is_refused_unquoted(url):
    with pytest.raises(ConfigError, match="store: ") as refusal:
        connect(url)
    assert "hunter" not in str(refusal.value)


def test_a_list_of_urls_is_refused_unquoted(tmp_path):
    (tmp_path / "master").write_text("store: ['postgresql://me:hunter@127.0.0.1/db']")
    with pytest.raises(ConfigError, match=r"store: expected text$"):
        load_master(str(tmp_path))


@pytest.mark.parametrize("host", ["127.0.0.1", "an..impossible.invalid"])
def test_a_database_that_is_away_is_named(host):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match=f"Cannot use the database db at {host}: ") as failure:
            connect(f"postgresql://me:hunter@{host}:{deaf.getsockname()[1]}/db")
    assert "hunter" not in str(failure.value)


@pytest.mark.system
def test_a_database_must_be_able_to_hold_any_text(postgres):
    server = postgres.new_database().rpartition("/")[0]
    with psycopg.connect(f"{server}/postgres", autocommit=True) as sql:
        for name in ("latin1", "sql_ascii"):
            sql.execute(f"CREATE DATABASE {name} ENCODING {name} LOCALE 'C' TEMPLATE template0")
    with pytest.raises(StoreError, match="create it with ENCODING 'UTF8'"):
        connect(f"{server}/latin1")
    lax = connect(f"{server}/sql_ascii")
    assert lax.row("SELECT ?::text", "東京") == ("東京",)
    lax.close()


@pytest.mark.system
@pytest.mark.parametrize("servers", [1, 2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "transaction", "server_round_robin": 1},
        {"pool_mode": "statement"},
    ],
)
def test_a_pooler_that_shares_sessions_is_refused(postgres, settings, servers):
    with postgres.behind_pgbouncer(postgres.new_database(), **settings) as url:

        def occupy(_):
            with psycopg.connect(url, autocommit=True) as sql:
                sql.execute("SELECT pg_sleep(0.05)")

        with ThreadPoolExecutor(servers) as pool:
            list(pool.map(occupy, range(servers)))
        with pytest.raises(StoreError, match="set pool_mode = session"):
            connect(url)
