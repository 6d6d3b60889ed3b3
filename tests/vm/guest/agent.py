"""Runs in the guest, and carries out what `machine.py` sends over a virtual serial port.

Each line is a JSON object. A request has an `id`, a shell `command` and its `stdin`. The answers
have that `id`, and `output` or, at last, `status`. Bytes are in base64.
"""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from base64 import b64decode, b64encode
from contextlib import suppress

PORT = "/dev/virtio-ports/agent"


def answer(port, request, **fields):
    line = f"\n{json.dumps({'id': request['id'], **fields})}\n".encode()
    while line:
        line = line[port.write(line) :]


def carry_out(port, request):
    with tempfile.TemporaryFile() as stdin:
        stdin.write(b64decode(request["stdin"]))
        stdin.seek(0)
        process = subprocess.Popen(
            ["bash", "-c", request["command"]],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    with process:
        while True:
            # A daemon that it has started may keep the pipe open after it has ended.
            ended = process.poll() is not None
            ready, _, _ = select.select([port, process.stdout], [], [], 0 if ended else 0.2)
            if port in ready:  # the caller has gone
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                return
            if ready and (output := os.read(process.stdout.fileno(), 16384)):
                answer(port, request, output=b64encode(output).decode())
            elif ready or ended:
                break
    answer(port, request, status=process.returncode)


def main():
    with open(PORT, "r+b", buffering=0) as port:
        received = bytearray()
        while True:
            chunk = port.read(1 << 20)
            received += chunk
            if not chunk:  # nobody is connected
                received.clear()
                time.sleep(0.2)
            elif chunk.endswith(b"\n"):
                carry_out(port, json.loads(received))
                received.clear()


main()
