"""Just enough of IOS over SSH for NAPALM to log in and get facts.

fakenos polls a hundred times a second for each session, so a hundred of them swamp the machine.

Usage: python benchmarks/quiet_router.py PORT
"""

import contextlib
import logging
import socket
import sys
import threading

import paramiko

PROMPT = "router#"
ANSWERS = {
    "show version": (
        "Cisco IOS Software, IOSv Software (VIOS-M), Version 15.6(3)M2, RELEASE SOFTWARE\r\n"
        "router uptime is 5 minutes\r\n"
        "Cisco IOSv (revision 1.0) with 460033K/62464K bytes of memory.\r\n"
        "Processor board ID QUIET1\r\n"
    ),
    "show ip interface brief": (
        "Interface          IP-Address  OK? Method Status Protocol\r\n"
        "GigabitEthernet0/0 192.0.2.1   YES NVRAM  up     up\r\n"
    ),
}


class Anyone(paramiko.ServerInterface):
    def check_auth_password(self, *_: object) -> int:
        return paramiko.AUTH_SUCCESSFUL

    def check_channel_request(self, *_: object) -> int:
        return paramiko.OPEN_SUCCEEDED

    def check_channel_shell_request(self, *_: object) -> bool:
        return True

    check_channel_pty_request = check_channel_shell_request


def converse(connection: socket.socket, key: paramiko.PKey) -> None:
    hung_up = contextlib.suppress(OSError, EOFError, paramiko.SSHException)
    with hung_up, paramiko.Transport(connection) as transport:
        transport.add_server_key(key)
        transport.start_server(server=Anyone())
        if not (channel := transport.accept(60)):
            return
        channel.sendall(PROMPT)
        for line in channel.makefile("r"):
            command = line.strip("\0\r\n ")
            channel.sendall(f"{command}\r\n{ANSWERS.get(command, '')}{PROMPT}")


def main() -> None:
    logging.disable()
    key = paramiko.ECDSAKey.generate()
    with socket.create_server(("127.0.0.1", int(sys.argv[1])), backlog=256) as listener:
        while True:
            threading.Thread(target=converse, args=(listener.accept()[0], key)).start()


if __name__ == "__main__":
    main()
