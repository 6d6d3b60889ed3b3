"""A real RabbitMQ node in a scratch folder, on free loopback ports."""

import contextlib
import os
import socket
import subprocess

from support.fleet import poll

_PROGRAMS = "/usr/lib/rabbitmq/bin"  # those on PATH switch to the system's node and user


@contextlib.contextmanager
def rabbitmq_node(folder, monkeypatch):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        mapper_port, node_port = one.getsockname()[1], two.getsockname()[1]
    (folder / "rabbitmq.conf").write_text("listeners.tcp = none\n")
    (folder / "plugins").write_text("[].\n")
    erlang = "+S 1 +sbwt none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
    variables = {
        "PATH": f"{_PROGRAMS}:{os.environ['PATH']}",
        "HOME": folder,
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": mapper_port,
        "RABBITMQ_NODENAME": "rabbit@localhost",
        "RABBITMQ_DIST_PORT": node_port,
        "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
        "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
        "RABBITMQ_MNESIA_BASE": folder / "data",
        "RABBITMQ_LOG_BASE": folder / "log",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": erlang,
        "RABBITMQ_CTL_ERL_ARGS": erlang,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    output = folder / "output"
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(output.open("w"))
        for program in ("epmd", "rabbitmq-server"):
            process = stack.enter_context(subprocess.Popen([program], stdout=log, cwd=folder))
            stack.callback(process.wait)
            stack.callback(process.terminate)
        assert poll(lambda: "completed with" in output.read_text(), 300), output.read_text()
        yield
