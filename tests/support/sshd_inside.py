"""An sshd, accounts and a controller, all inside one throwaway root."""

import json

from support.fleet import poll
from support.sshd import BARE_PYTHON, SSHD

PASSWORD = "it's a $ecret"
_SETUP = """
chmod go+rx /root /tmp
rm -f /run/nologin
mkdir -p /run/sshd /srv/ssh /etc/sudoers.d
cd /srv/ssh
for key in host login; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "127.0.0.1 $(cat host.pub)" >/etc/ssh/ssh_known_hosts
echo "127.0.0.1 $(hostname)" >>/etc/hosts
echo "[127.0.0.1]:2222 $(cat host.pub)" >>/etc/ssh/ssh_known_hosts
for user in ada bob cy dee; do
    useradd -m -s /bin/sh $user
    echo "$user:$0" | chpasswd -c SHA256
    [ $user = dee ] || install -D -o $user -m 600 login.pub /home/$user/.ssh/authorized_keys
done
usermod -aG tty bob
install -o bob -m 600 host /home/bob/host
"""
_SUDOERS = """
ada ALL=(ALL) NOPASSWD: ALL
bob ALL=(ALL) ALL
Defaults:bob requiretty, use_pty, timestamp_timeout=0
"""
_SSHD = """
ListenAddress 127.0.0.1
HostKey /srv/ssh/host
KexAlgorithms curve25519-sha256
UsePAM no
"""


class Machine:
    """ada may sudo, and bob with a password and a terminal. cy may not. dee has no key."""

    options = ("-c", "/srv/ssh", "--out=json", "--static")

    def __init__(self, root):
        self.root = root
        root.run(["rm", "-rf", "/etc/salt"])
        root.run(["sh", "-ec", _SETUP, PASSWORD])
        root.write("/etc/sudoers.d/tests", _SUDOERS, 0o440)
        root.write("/srv/ssh/sshd_config", _SSHD)
        root.write("/srv/ssh/master", "interface: 127.0.0.1\n")
        root.run([SSHD, "-f", "/srv/ssh/sshd_config"])
        # Root's sshd gives no terminal here, since it may not write to the audit log.
        own = f"{SSHD} -f /dev/null -h ~/host -o ListenAddress=127.0.0.1:2222 -o PidFile=~/pid"
        root.run(["su", "-", "bob", "-c", own.replace("~", "/home/bob")])
        assert poll(lambda: root.exists("/run/sshd.pid") and root.exists("/home/bob/pid"), 60, 0.05)

    def roster(self, **hosts):
        usual = {"host": "127.0.0.1", "priv": "/srv/ssh/login", "python": BARE_PYTHON}
        self.root.write("/srv/ssh/roster", json.dumps({k: usual | v for k, v in hosts.items()}))

    def ssh(self, *args):
        done = self.root.run([f"{self.root.bin_dir}/salt-ssh", *self.options, *args], check=False)
        assert "Traceback" not in done.stderr and done.stdout, done.stderr
        return json.loads(done.stdout)

    def start_master(self):
        self.root.run([f"{self.root.bin_dir}/salt-master", "-c", "/srv/ssh", "-d"])
        assert poll(lambda: self.root.exists("/var/run/salt/master/saltern-master.sock"), 60)

    def ask_minion(self, minion, *call):
        def answer():
            command = [f"{self.root.bin_dir}/salt", *self.options, minion, *call]
            done = self.root.run(command, check=False)
            return done.returncode == 0 and json.loads(done.stdout)[minion]

        return poll(answer, 90, 0.5)
