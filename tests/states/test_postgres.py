import json

import pytest
from support.throwaway import require_tools, throwaway

from saltern.errors import ArgumentError
from saltern.modules.postgres.passwords import is_stored_as, stored_form
from saltern.modules.postgres.server import identifier

ODD = "o'd\"d \\q :x; host=--é"
PASSWORD = "it's \\ s3cret\u00a0ﬁ"


@pytest.mark.parametrize("name", ["", "x" * 64, "é" * 32, "a\0"])
def test_names_that_the_server_would_alter(name):
    with pytest.raises(ArgumentError):
        identifier(name)


def test_a_scram_password_is_not_weakened_by_default():
    stored = stored_form("app", "pw", "scram-sha-256")
    assert is_stored_as(stored, "app", "pw", None)
    assert not is_stored_as(stored, "app", "other", None)
    assert not is_stored_as(stored_form("app", "pw", None), "app", "pw", "scram-sha-256")


@pytest.fixture(scope="module")
def db():
    require_tools("pg_ctlcluster", "psql")
    with throwaway() as root:
        root.version = root.run(["ls", "/usr/lib/postgresql"]).stdout.split()[-1]
        made = root.state("postgres_cluster.present", "t", version=root.version, port=5544)
        assert made["changes"] == {f"{root.version}/t": "Present"}, made
        root.configure(**{"postgres.port": 5544})
        early = root.state("postgres_user.present", "app", test=True)
        assert (early["result"], root.state("postgres_user.present", "app")["result"]) == (
            None,
            False,
        )
        root.run(["pg_ctlcluster", root.version, "t", "start"])
        yield root


def apply(db, states, **options):
    high = {
        f"s{index}": {f"postgres_{function}": [{k: v} for k, v in {"name": name, **more}.items()]}
        for index, (function, name, more) in enumerate(states)
    }
    return list(db.apply(json.dumps(high), "json", **options).values())


def converge(db, *states):
    """Apply, and find nothing left to do. Return each state's changes."""
    done = apply(db, states)
    assert [each["comment"] for each in done if not each["result"]] == []
    assert [each["comment"] for each in apply(db, states, test=True) if not each["result"]] == []
    return [each["changes"] for each in done]


@pytest.mark.system
def test_everything_with_awkward_names(db):
    db.run(["install", "-d", "-o", "postgres", "/srv/a space"])
    inside = {"maintenance_db": ODD}
    states = [
        ("group.present", "readers", {}),
        (
            "user.present",
            ODD,
            {"password": PASSWORD, "encrypted": "scram-sha-256", "groups": "readers"},
        ),
        (
            "tablespace.present",
            ODD,
            {"directory": "/srv/a space", "options": {"seq_page_cost": 0.5}},
        ),
        ("database.present", ODD, {"owner": ODD, "tablespace": ODD}),
        ("schema.present", ODD, {"dbname": ODD, "owner": ODD}),
        ("extension.present", "uuid-ossp", {"schema": ODD, **inside}),
    ]
    predicted = apply(db, states, test=True)
    assert [each["result"] for each in predicted] == [None] * 6
    changes = converge(db, *states)
    assert changes == [{"readers": "Present"}, *[{ODD: "Present"}] * 4, {"uuid-ossp": "Installed"}]
    login = {"user": ODD, "host": "127.0.0.1", **inside}
    query = "select current_user as who, null as nothing;"
    assert db.salt_call("postgres.psql_query", query, password=PASSWORD, **login) == [
        {"who": ODD, "nothing": ""}
    ]
    assert "authentication failed" in db.salt_call("postgres.version", password="no", **login)
    assert "depend" in db.state("postgres_user.absent", ODD)["comment"]
    removals = [
        ("extension.absent", "uuid-ossp", inside),
        ("schema.absent", ODD, {"dbname": ODD}),
        *((f"{kind}.absent", ODD, {}) for kind in ("database", "tablespace", "user")),
    ]
    assert converge(db, *removals) == [{"uuid-ossp": "Absent"}, *[{ODD: "Absent"}] * 4]


@pytest.mark.system
def test_a_role_changes_in_what_is_named_alone(db):
    converge(db, ("user.present", "ada", {"login": False, "password": "one"}))
    wanted = {"createdb": True, "password": "two", "valid_until": "2040-01-01"}
    assert converge(db, ("user.present", "ada", wanted)) == [{"ada": wanted | {"password": True}}]
    found = db.salt_call("postgres.role_get", "ada")
    assert (found["can login"], found["expiry time"]) == (False, "2040-01-01 00:00:00")
    failed = db.state("postgres_user.present", "bob", groups=["missing"], password="s3cret")
    assert 'role "missing" does not exist' in failed["comment"]
    assert db.salt_call("postgres.user_exists", "bob") is False
    assert "s3cret" not in db.read(f"/var/log/postgresql/postgresql-{db.version}-t.log")


@pytest.mark.system
def test_privileges_and_owners(db):
    converge(
        db,
        ("user.present", "app", {}),
        ("group.present", "ops", {}),
        ("database.present", "shop", {}),
    )
    sql = 'create table "A b" (id serial); create view v as select 1;'
    sql += "create function f(int) returns int language sql as 'select 1'"
    db.run(["su", "postgres", "-c", "psql -p 5544 shop"], stdin=sql)

    def on(kind, name, privileges=None, **more):
        return {
            "object_type": kind,
            "object_name": name,
            "privileges": privileges,
            "maintenance_db": "shop",
            **more,
        }

    grants = [
        on("table", "ALL", ["SELECT"]),
        on("table", "A b", ["insert"], grant_option=True),
        on("sequence", "A b_id_seq", ["ALL"]),
        on("function", "f(integer)", ["EXECUTE"]),
        on("database", "shop", ["ALL"]),
        on("schema", "public", ["CREATE"]),
        on("group", "ops"),
    ]
    assert (
        converge(db, *(("privileges.present", "app", g) for g in grants))
        == [{"app": "Present"}] * 7
    )
    listing = db.salt_call("postgres.privileges_list", "A b", "table", maintenance_db="shop")
    assert listing["app"] == {"INSERT": True, "SELECT": False}
    revokes = [on("table", "A b", ["SELECT", "DELETE"]), on("group", "ops")]
    assert (
        converge(db, *(("privileges.absent", "app", r) for r in revokes)) == [{"app": "Absent"}] * 2
    )
    assert converge(db, ("database.present", "shop", {"owner": "app", "owner_recurse": True}))[0]
    query = "select distinct relowner::regrole from pg_class where relname ~ '^(A b|v$)'"
    assert db.salt_call("postgres.psql_query", query, maintenance_db="shop") == [
        {"relowner": "app"}
    ]
    assert (
        "cannot change"
        in db.state("postgres_database.present", "shop", encoding="LATIN9")["comment"]
    )


@pytest.mark.system
def test_clusters(db):
    version = {"version": db.version}
    assert db.state("postgres_cluster.present", "t", port=1, **version)["result"] is False
    assert converge(db, ("cluster.present", "u", {"data_checksums": True, **version}))[0]
    assert converge(db, ("cluster.absent", "u", version)) == [{"u": "Absent"}]


@pytest.mark.system
def test_cluster_functions(db):
    assert db.salt_call("postgres.cluster_create", db.version, "v", port=5546) is True
    found = db.salt_call("postgres.cluster_list", verbose=True)[f"{db.version}/v"]
    assert found.items() >= {"port": 5546, "status": "down", "user": "postgres"}.items()
    assert found["datadir"] == f"/var/lib/postgresql/{db.version}/v"
    assert db.salt_call("postgres.cluster_remove", db.version, "v") is True
    assert db.salt_call("postgres.cluster_exists", db.version, "v") is False
