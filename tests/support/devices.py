"""Simulated devices on loopback. Run as a script, it is a Cisco IOS router on the given port."""

import contextlib
import json
import signal
import socket
import socketserver
import sys
import threading
from pathlib import Path

PASSWORD = "hunter2-for-routers"
DRIVERS = Path(__file__).parent / "drivers"


class Router:
    """fakenos, or another script, in a process. While it is off, its port is held and refuses."""

    def __init__(self, fleet, script=__file__):
        from support.fleet import Daemon

        self.port = fleet.free_port()
        self._held = contextlib.ExitStack()
        self._daemon = Daemon(
            fleet, f"router-{self.port}", [sys.executable, script, str(self.port)]
        )
        fleet.on_close(self._held.close)
        self.switch_off()

    def switch_on(self):
        from support.fleet import poll

        self._held.close()
        self._daemon.start()
        assert poll(self._is_listening, 30), self._daemon.log()
        return self

    def switch_off(self):
        self._daemon.kill()
        holder = self._held.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", self.port))

    def settings(self, **others):
        return {
            "proxytype": "napalm",
            "driver": "ios",
            "host": "127.0.0.1",
            "username": "netops",
            "password": PASSWORD,
            "optional_args": {"port": self.port},
        } | others

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class CommittingRouter(socketserver.ThreadingTCPServer):
    """An IOS XR command line over Telnet. Configuration lines reach `running` at a commit."""

    daemon_threads = True

    def __init__(self, fleet):
        super().__init__(("127.0.0.1", 0), _CommandLine)
        self.running, self.candidate = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        fleet.on_close(self.server_close)
        fleet.on_close(self.shutdown)

    def settings(self):
        address = {"host": "127.0.0.1", "port": self.server_address[1]}
        return {"proxytype": "netmiko", "device_type": "cisco_xr_telnet", **address}


class _CommandLine(socketserver.StreamRequestHandler):
    def handle(self):
        router, mode = self.server, ""
        with contextlib.suppress(ConnectionError):
            self.wfile.write(b"router#")
            for line in self.rfile:
                command, output = line.decode(errors="ignore").strip("\r\n\0"), ""
                if command in ("configure terminal", "config term", "end"):
                    mode = "" if command == "end" else "(config)"
                elif command == "commit":
                    router.running, router.candidate = router.running + router.candidate, []
                elif command == "show running-config":
                    output = "".join(f"{each}\r\n" for each in router.running)
                elif command and mode:
                    router.candidate.append(command)
                self.wfile.write(f"{command}\r\n{output}router{mode}#".encode())


def write_devices(master, devices, **pillar):
    """Give each id its `proxy` settings. None leaves it without."""
    master.write_pillar("top.sls", json.dumps({"base": {name: [name] for name in devices}}))
    for name, settings in devices.items():
        data = pillar | ({"proxy": settings} if settings else {})
        master.write_pillar(f"{name}.sls", json.dumps(data))


def _serve(port):
    from fakenos import FakeNOS

    server = {"plugin": "ParamikoSshServer", "configuration": {"address": "127.0.0.1"}}
    host = {"port": port, "platform": "cisco_ios", "username": "netops", "password": PASSWORD}
    FakeNOS(inventory={"hosts": {"router": host | {"server": server}}}).start()
    signal.pause()


if __name__ == "__main__":
    sys.path.pop(0)  # this folder's modules would hide the standard library's
    _serve(int(sys.argv[1]))
