"""A real PostgreSQL server in a scratch folder, on a free loopback port."""

import contextlib
import glob
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from functools import partial
from pathlib import Path

import pytest

from support.fleet import poll


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self.port = _free_port()
        self._run("initdb", "--no-sync", "--auth=trust", "--username=saltern", "--encoding=UTF8")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "-o", options, "-l", f"{self._folder}/log")

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        import psycopg

        name, server = f"d{uuid.uuid4().hex}", f"postgresql://saltern@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    @contextlib.contextmanager
    def backed_up(self, url, how):
        """Back up a database by "dump", or the server by its "files". Give what restores it."""
        data, copy = f"{self._folder}/data", f"{self._folder}/backup"
        client = partial(subprocess.run, user=self._user, cwd=self._folder, check=True)

        def load_dump():
            options = ["--clean", "--single-transaction", f"--dbname={url}"]
            client([f"{self._programs}/pg_restore", *options, copy])

        def put_files_back():
            self.stop()
            shutil.rmtree(data)
            client(["cp", "-a", copy, data])
            self.start()

        if how == "dump":
            client([f"{self._programs}/pg_dump", "--format=directory", f"--file={copy}", url])
        else:
            self.stop()
            client(["cp", "-a", data, copy])
            self.start()
        try:
            yield load_dump if how == "dump" else put_files_back
        finally:
            shutil.rmtree(copy)

    @contextlib.contextmanager
    def behind_pgbouncer(self, url, **settings):
        """Give the URL of the same database through a real PgBouncer."""
        if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed")
        port, config = _free_port(), Path(self._folder, "pgbouncer.ini")
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=saltern\n"
            "[pgbouncer]\nauth_type = any\n"
            + "".join(f"{key} = {value}\n" for key, value in settings.items())
        )
        with subprocess.Popen([program, "--quiet", config], user=self._user) as pooler:
            try:
                assert poll(lambda: _is_listening(port), 20)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def _run(self, program, *arguments):
        subprocess.run(
            [f"{self._programs}/{program}", "-D", f"{self._folder}/data", *arguments],
            user=self._user,
            cwd=self._folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def postgres():
    found = glob.glob("/usr/lib/postgresql/*/bin/initdb") or [shutil.which("initdb")]
    if not found[-1]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(os.path.dirname(found[-1]), folder)
        server.start()
        yield server
        with contextlib.suppress(subprocess.CalledProcessError):
            server.stop()
