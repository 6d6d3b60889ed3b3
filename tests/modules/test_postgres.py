"""The postgres functions, and the states that call them, against one real server."""

import glob
import hashlib
import os
import pwd
import shutil
import tempfile
from functools import partial

import pytest
from support.converging import converge, refusal
from support.planning import stored_plan
from support.postgres import postgres  # noqa: F401 - a fixture

from saltern.errors import CommandError
from saltern.modules.postgres.server import Connection, execute


@pytest.fixture
def db(site, postgres):  # noqa: F811
    server = {"host": "127.0.0.1", "port": postgres.port, "user": "saltern"}
    site.configure(**{f"postgres.{key}": value for key, value in server.items()})
    return site


def run_sql(db, database, sql):
    execute(db.context(), Connection(maintenance_db=database), sql)


@pytest.mark.system
def test_roles(db):
    assert db.call("postgres.group_create", "staff") is True
    assert db.call("postgres.group_update", "staff", inherit=False) is True
    assert db.call("postgres.user_create", "ada", groups="staff", rolepassword="pw") is True
    assert db.call("postgres.user_update", "ada", connlimit=3, valid_until="2040-01-01") is True
    roles = db.call("postgres.user_list", return_password=True)
    assert roles["ada"] == {
        "superuser": False,
        "inherits privileges": True,
        "can create roles": False,
        "can create databases": False,
        "can update system catalogs": None,
        "can login": True,
        "replication": False,
        "connections": 3,
        "expiry time": "2040-01-01 00:00:00",
        "defaults variables": "",
        "password": "md5" + hashlib.md5(b"pwada").hexdigest(),
        "groups": ["staff"],
    }
    assert (roles["staff"]["can login"], roles["staff"]["inherits privileges"]) == (False, False)
    assert db.call("postgres.user_expires_at", "ada", "Jan 1 2040") is True
    assert db.call("postgres.user_expires_at", "ada", "infinity") is False
    assert converge(db, "postgres_user.present", "ada", password=False)["changes"] == {
        "ada": {"password": True}
    }
    assert db.call("postgres.user_remove", "ada") is True
    assert db.call("postgres.group_remove", "staff") is True
    assert not {"ada", "staff"} & db.call("postgres.user_list").keys()
    with pytest.raises(CommandError, match='role "ada" does not exist'):
        db.call("postgres.user_remove", "ada")
    assert converge(db, "postgres_group.present", "staff")["changes"] == {"staff": "Present"}
    assert converge(db, "postgres_group.absent", "staff")["changes"] == {"staff": "Absent"}


@pytest.mark.system
def test_databases_and_schemas(db):
    db.call("postgres.user_create", "keeper")
    layout = {"encoding": "LATIN1", "lc_collate": "C", "lc_ctype": "C", "template": "template0"}
    assert db.call("postgres.db_create", "shop", **layout) is True
    assert db.call("postgres.db_alter", "shop", owner="keeper") is True
    assert db.call("postgres.db_list")["shop"] == {
        "Owner": "keeper",
        "Encoding": "LATIN1",
        "Collate": "C",
        "Ctype": "C",
        "Access privileges": "",
        "Tablespace": "pg_default",
    }
    assert db.call("postgres.schema_create", "shop", "audit") is True
    assert db.call("postgres.schema_get", "shop", "audit") == {"owner": "saltern", "acl": ""}
    assert db.call("postgres.owner_to", "shop", "keeper") is True
    owners = {name: row["owner"] for name, row in db.call("postgres.schema_list", "shop").items()}
    assert (owners["audit"], owners["pg_catalog"]) == ("keeper", "saltern")
    assert db.call("postgres.schema_exists", "shop", "audit") is True
    assert db.call("postgres.schema_remove", "shop", "audit") is True
    assert db.call("postgres.schema_exists", "shop", "audit") is False
    assert db.call("postgres.db_exists", "shop") is True
    assert db.call("postgres.db_remove", "shop") is True
    assert db.call("postgres.db_exists", "shop") is False
    assert db.state("postgres_schema.absent", "audit", dbname="shop")["result"] is True


@pytest.mark.system
def test_extensions(db):
    assert db.call("postgres.available_extensions")["hstore"]["name"] == "hstore"
    newest = db.call("postgres.get_available_extension", "hstore")["default_version"]
    assert db.call("postgres.is_available_extension", "hstore") is True
    assert db.call("postgres.is_available_extension", "no-such") is False
    assert db.call("postgres.create_extension", "hstore", ext_version="1.4") is True
    assert db.call("postgres.get_installed_extension", "hstore")["extversion"] == "1.4"
    done = converge(db, "postgres_extension.present", "hstore", ext_version=newest)
    assert done["changes"] == {"hstore": "Upgraded"}
    versions = {k: v["extversion"] for k, v in db.call("postgres.installed_extensions").items()}
    assert versions == {"plpgsql": "1.0", "hstore": newest}
    assert db.call("postgres.is_installed_extension", "hstore") is True
    assert db.call("postgres.drop_extension", "hstore") is True
    assert db.call("postgres.is_installed_extension", "hstore") is False


@pytest.mark.system
def test_tablespaces(db):
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, os.geteuid() or pwd.getpwnam("nobody").pw_uid)
        options = {"Seq_Page_Cost": 2}
        assert db.call("postgres.tablespace_create", "slow", folder, options=options) is True
        change = {"set_option": {"random_page_cost": 1.5}, "reset_option": "seq_page_cost"}
        assert db.call("postgres.tablespace_alter", "slow", new_name="fast", **change) is True
        assert db.call("postgres.tablespace_list")["fast"] == {
            "Owner": "saltern",
            "ACL": "",
            "Opts": "{random_page_cost=1.5}",
            "Location": folder,
        }
        done = converge(
            db, "postgres_tablespace.present", "fast", directory=folder, options=options
        )
        assert done["changes"] == {"fast": {"options": {"seq_page_cost": 2}}}
        assert db.call("postgres.tablespace_exists", "fast") is True
        assert db.call("postgres.tablespace_remove", "fast") is True
        assert db.call("postgres.tablespace_exists", "fast") is False


@pytest.mark.system
def test_privileges(db):
    for role in ("app", "other"):
        db.call("postgres.user_create", role)
    every_table = {"object_name": "ALL", "object_type": "table", "privileges": "SELECT"}
    assert db.state("postgres_privileges.present", "app", **every_table)["result"] is True
    run_sql(db, "postgres", "CREATE TABLE orders ()")
    orders = ("app", "orders", "table")
    assert db.call("postgres.privileges_grant", *orders, "SELECT,INSERT") is True
    assert db.call("postgres.privileges_grant", *orders, "select") is False
    assert db.call("postgres.has_privileges", *orders, ["SELECT", "INSERT"]) is True
    assert db.call("postgres.has_privileges", *orders, "SELECT", grant_option=True) is False
    assert db.call("postgres.has_privileges", *orders, "SELECT,DELETE") is False
    assert db.call("postgres.has_any_privileges", *orders, "SELECT,DELETE") is True

    grant = partial(refusal, db, "postgres_privileges.present", "other")
    assert "may not pass them on" in grant(**every_table, db_user="app")
    assert grant(**every_table | {"object_name": "gone"}) == "The table gone does not exist"
    assert db.call("postgres.privileges_revoke", *orders, "ALL") is True
    assert db.call("postgres.has_any_privileges", *orders, "ALL") is False


@pytest.fixture
def own_module(site):
    module = """
        import json

        def role_get(name, password=None, return_password=False):
            return None

        def user_create(username, rolepassword=None, password=None, createdb=None):
            with open("@WORK@/call", "w") as file:
                json.dump([username, rolepassword, password, createdb], file)
            return username != "refused"
    """
    site.write("states/_modules/postgres.py", module)
    site.call("saltutil.sync_modules", refresh=False)
    return site


WANTED = {"password": "s3cret1", "db_password": "s3cret2", "createdb": True}


@pytest.mark.no_second_run("the tree's module stores nothing")
def test_states_use_a_trees_own_module(own_module):
    result = own_module.state("postgres_user.present", "ada", **WANTED)
    assert result["changes"] == {"ada": "Present"}
    assert (own_module.work / "call").read_text() == '["ada", "s3cret1", "s3cret2", true]'
    assert "returned False" in refusal(own_module, "postgres_user.present", "refused")


def test_no_password_stands_in_a_plan(own_module):
    assert b"s3cret" not in stored_plan(own_module, "postgres_user.present", "ada", **WANTED)


@pytest.mark.system
def test_languages(db):
    db.call("postgres.db_create", "spoken")
    gone = converge(db, "postgres_language.absent", "plpgsql", maintenance_db="spoken")
    assert gone["changes"] == {"plpgsql": "Absent"}
    assert list(db.call("postgres.language_list", "spoken")) == ["c", "internal", "sql"]
    assert db.call("postgres.language_remove", "plpgsql", "spoken") is False
    made = converge(db, "postgres_language.present", "plpgsql", maintenance_db="spoken")
    assert made["changes"] == {"plpgsql": "Present"}
    assert db.call("postgres.language_exists", "plpgsql", "spoken") is True
    assert db.call("postgres.language_create", "plpgsql", "spoken") is False


@pytest.mark.system
def test_a_data_directory(site):
    site.configure(**{"postgres.bins_dir": max(glob.glob("/usr/lib/postgresql/*/bin"))})
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "postgres")
        options = {"password": "s3cret", "auth": "scram-sha-256", "locale": "C"}
        assert b"s3cret" not in stored_plan(site, "postgres_initdb.present", folder, **options)
        made = converge(site, "postgres_initdb.present", folder, **options)
        assert made["changes"] == {folder: "Present"}
        assert site.call("postgres.datadir_exists", folder) is True
        assert site.call("postgres.datadir_init", folder) is False
