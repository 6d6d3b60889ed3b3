# Builds and keeps a throwaway root for throwaway.py, which starts it in a private mount namespace.
# Usage: throwaway.sh keep SCRATCH idle|systemd DENIED-CAPABILITIES [MOUNT-POINT...]
set -eu
stage=$1 scratch=$2 init=$3 denied=$4
shift 4
new=$scratch/root

# Stays outside. When its input closes, even because the tests were killed, it ends the root.
keep() {
    mount -n -t tmpfs -o mode=755 tmpfs "$scratch"
    mkdir "$new" "$scratch/cgroup"
    if [ "$init" = systemd ]; then
        # systemd needs cgroups to write to. It gets a hierarchy of its own, with no controllers,
        # and never one of the host's. It looks itself up under its own name, so one must have that.
        name=systemd
        if grep -q name=systemd /proc/self/cgroup; then name=$(basename "$scratch"); fi
        mount -n -t cgroup -o "none,name=$name" cgroup "$scratch/cgroup"
    fi
    (unshare --mount --pid --net --uts --ipc --cgroup --fork --kill-child \
        sh "$0" build "$scratch" "$init" "$denied" "$@" || echo failed) </dev/null &
    read -r _ || :
    set +e
    [ -s "$scratch/pid" ] && kill -9 "$(cat "$scratch/pid")"
    wait
    # The kernel drops a hierarchy only if it is empty, and frees removed groups a moment late.
    if [ "$init" = systemd ]; then
        find "$scratch/cgroup" -mindepth 1 -depth -type d -delete
        sleep 0.3
    fi
}

overlay() {
    layer=$(mktemp -d "$scratch/layer.XXXXXX")
    mkdir -p "$layer/upper" "$layer/work" "$new$1"
    chmod --reference="$1" "$layer/upper"
    # From inside the folder, since its name may hold characters that mount options cannot.
    (cd "$1" && mount -n -t overlay overlay "$new$1" \
        -o "lowerdir=.,upperdir=$layer/upper,workdir=$layer/work,redirect_dir=on")
}

read_only() {
    mount -n --bind "$1" "$2"
    mount -n -o remount,bind,ro "$2"
}

make_dev() {
    mount -n -t tmpfs -o mode=755 tmpfs dev
    # Nodes of its own: a chmod on a bound one would reach the host.
    mknod -m 666 dev/null c 1 3
    mknod -m 666 dev/zero c 1 5
    mknod -m 666 dev/full c 1 7
    mknod -m 666 dev/random c 1 8
    mknod -m 666 dev/urandom c 1 9
    mknod -m 666 dev/tty c 5 0
    mkdir dev/pts dev/shm
    mount -n -t tmpfs tmpfs dev/shm
    mount -n -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
    ln -s pts/ptmx /proc/self/fd dev
    ln -s fd/0 dev/stdin
    ln -s fd/1 dev/stdout
    ln -s fd/2 dev/stderr
}

prepare_systemd() {
    mount -n -t tmpfs -o mode=755 tmpfs sys/fs/cgroup
    mkdir -p sys/fs/cgroup/systemd run/systemd/system
    mount -n --bind "$scratch/cgroup" sys/fs/cgroup/systemd
    # It starts nothing of the host's: only what a test asks for.
    for target in throwaway sysinit basic; do
        echo '[Unit]' >"run/systemd/system/$target.target"
        for wanted in usr/lib/systemd/system/"$target".target.wants/* \
            etc/systemd/system/"$target".target.wants/*; do
            rm -f "$wanted"
        done
    done
}

# Runs as process 1 of the new namespaces.
build() {
    read -r pid _ </proc/self/stat # still the host's /proc
    overlay /
    cd "$new"
    mount -n -t tmpfs -o mode=755 tmpfs run
    mkdir run/lock
    mount -n -t tmpfs tmpfs run/lock
    make_dev
    for mount_point; do overlay "$mount_point"; done
    mount -n -t proc proc proc
    for part in sys sysrq-trigger irq bus fs acpi driver scsi; do
        if [ -e "proc/$part" ]; then read_only "proc/$part" "proc/$part"; fi
    done
    mount -n -t sysfs -o ro sysfs sys
    if [ "$init" = systemd ]; then prepare_systemd; fi
    rm -rf etc/salt srv/salt srv/pillar var/cache/salt
    exec 3>"$scratch/pid"
    pivot_root . .
    umount -n -l .
    cd /
    echo "$pid" >&3
    exec 3>&-
    # In a user namespace, root has power only over the namespaces that are made with it. It cannot
    # undo what is read-only here, nor mount /proc, cgroups or devices anew.
    outer=$(readlink /proc/1/ns/user)
    map_accounts "$outer" &
    exec unshare --user --mount --net --uts --ipc sh -c \
        'until grep -q . /proc/self/gid_map; do sleep 0.01; done; exec sh "$@"' \
        sh "$0" start "$scratch" "$init" "$denied" "$pid"
}

# Gives each user and group its own number in the user namespace that process 1 is about to make.
map_accounts() {
    while [ "$(readlink /proc/1/ns/user)" = "$1" ]; do sleep 0.01; done
    for map in uid_map gid_map; do
        awk '{ print $1, $1, $3 }' "/proc/self/$map" >"/proc/1/$map" || { echo failed; exit 1; }
    done
}

# Still process 1, now in the user namespace.
start() {
    ip link set lo up
    # A sysfs shows the network of whoever mounted it.
    mount -n --mkdir -t sysfs -o ro sysfs /run/sys
    mount -n --rbind /sys/fs/cgroup /run/sys/fs/cgroup
    mount -n --move /run/sys /sys
    rmdir /run/sys
    echo "ready $1"
    exec >/dev/null 2>&1
    if [ "$init" = systemd ]; then
        # Without sys_admin it leaves mounts alone, as in an unprivileged container.
        exec setpriv --bounding-set="$denied,-sys_admin" --inh-caps=-all \
            env container=throwaway /lib/systemd/systemd --unit=throwaway.target
    fi
    exec env --ignore-signal=CHLD sleep infinity # the kernel then reaps orphans
}

"$stage" "$@"
