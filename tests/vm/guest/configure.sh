# Runs inside the guest's root, once its packages are installed.
set -eu
echo guest >/etc/hostname
printf '127.0.0.1 localhost guest\n::1 localhost\n' >/etc/hosts
: >/etc/resolv.conf
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
systemd-machine-id-setup

# Tests start the services that they need. Emulated, each takes many seconds.
systemctl disable firewalld NetworkManager NetworkManager-wait-online networking nftables \
    lvm2-monitor e2scrub_reap getty@tty1
rm -f /etc/systemd/system/timers.target.wants/*
systemctl mask serial-getty@ttyS0 getty-static ldconfig
systemctl enable agent
mkdir -p /etc/systemd/system.conf.d
printf '[Manager]\nDefaultTimeoutStartSec=600\n' >/etc/systemd/system.conf.d/emulated.conf

# Each `semanage` builds the whole policy again, so only the modules that matter here are kept.
store=/var/lib/selinux/default/active/modules
for module in $(ls $store/100); do
    grep -qx "$module" /opt/policy-modules.txt || rm -rf "$store/100/$module" "$store/disabled/$module"
done
semodule --noreload --store default --install /opt/local.cil
sed -i 's/^SELINUX=.*/SELINUX=enforcing/' /etc/selinux/config

# Each reload of firewalld reads all of its definitions, and its client waits only 25 s for that.
(
    cd /usr/lib/firewalld
    find services zones -type f | grep -Evw 'dhcpv6-client|ftp|http|ssh|block|drop|public|trusted' |
        xargs rm
)
sed -i 's/timeout=-1\.0/timeout=600.0/' /usr/lib/python3/dist-packages/dbus/connection.py
py3compile /usr/lib/python3/dist-packages/dbus

python3 -m venv --without-pip /opt/venv
echo /opt/tree/src >"$(echo /opt/venv/lib/python3*/site-packages)/tree.pth"
python3 -m compileall -q /opt/venv/lib >/dev/null || :

mktirfs -o /boot/initrd -m no -M no --include-modules=virtio_pci,virtio_blk,virtio_console \
    "$(ls /lib/modules)"
setfiles -F -m -e /proc -e /sys /etc/selinux/default/contexts/files/file_contexts /
