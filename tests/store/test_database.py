import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from saltern.errors import StoreError
from saltern.store.sqlite import DamagedError, SqliteDatabase

FIRST = ["CREATE TABLE t (a INTEGER PRIMARY KEY)"]
SECOND = [*FIRST, "ALTER TABLE t ADD b;\nUPDATE t SET b = a + 1"]


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "cache/test.db")


def test_a_schema_moves_forward_and_never_back(path, tmp_path):
    old = SqliteDatabase(path, FIRST)
    old.write("INSERT INTO t VALUES (1)")
    old.close()
    with pytest.raises(StoreError):
        SqliteDatabase(path, [*SECOND, "NOT SQL"])
    assert SqliteDatabase(path, FIRST).rows("SELECT * FROM t") == [(1,)]
    assert SqliteDatabase(path, SECOND).rows("SELECT * FROM t") == [(1, 2)]
    with pytest.raises(StoreError, match="from a newer Saltern"):
        SqliteDatabase(path, FIRST)
    assert stat.S_IMODE((tmp_path / "cache/test.db").stat().st_mode) == 0o600


def test_many_can_create_it_at_once(tmp_path):
    def count(path):
        return SqliteDatabase(path, FIRST).row("SELECT count(*) FROM t")

    paths = [str(tmp_path / f"{n // 4}.db") for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(count, paths)) == {(0,)}


def test_a_group_is_committed_once_and_then_announced(path):
    database, reader, turns, seen = SqliteDatabase(path, FIRST), SqliteDatabase(path, FIRST), [], []
    database.defer = turns.append
    for number in (1, 2):
        database.write("INSERT INTO t VALUES (?)", number)
        database.after_commit(lambda: seen.append(reader.row("SELECT count(*) FROM t")))
    assert seen == []
    (commit,) = turns
    commit()
    assert seen == [(2,), (2,)]


def test_a_failure_undoes_the_group_and_tells_who_waited(path):
    database, told = SqliteDatabase(path, FIRST), []
    database.write("INSERT INTO t VALUES (1)")
    database.after_commit(lambda: told.append("committed"), told.append)
    with pytest.raises(StoreError) as raised:
        database.write("INSERT INTO t VALUES (1)")
    assert told == [raised.value] and database.rows("SELECT * FROM t") == []


def test_damage_is_named(tmp_path):
    (tmp_path / "bad.db").write_text("not a database" * 100)
    with pytest.raises(DamagedError, match=r"bad\.db"):
        SqliteDatabase(str(tmp_path / "bad.db"), FIRST)


def test_an_sqlite_without_upserts_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 23, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.23.1")
    with pytest.raises(StoreError, match=r"needs SQLite 3\.24 or later, .* has 3\.23\.1"):
        SqliteDatabase(str(tmp_path / "test.db"), FIRST)
    assert not list(tmp_path.iterdir())
