# Builds the guest from Debian's packages. Needs root, mmdebstrap and e2fsprogs.
# Usage, from the top of the tree: build.sh FOLDER PYTHON
set -eu
folder=$1 python=$2 here=$(dirname "$0")
root=$folder/root
rm -rf --one-file-system "$root"
mkdir -p "$folder"

# Packages' scripts must neither see this machine's processes nor leave mounts on it.
isolated() { unshare --mount --pid --uts --ipc --fork --kill-child --mount-proc "$@"; }

isolated mmdebstrap --variant=apt --include="$(paste -sd, "$here/packages.txt")" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt=force-unsafe-io bookworm "$root"

# The tree's dependencies and commands. Its own code is copied in before each run.
libraries=$root/opt/venv/lib/python3.11/site-packages
"$python" -m pip install --quiet --no-compile --target "$libraries" --python-version 3.11 \
    --only-binary :all: -c requirements-dev.txt . hypothesis pytest-timeout pytest-xdist
rm -r "$libraries/saltern"
mv "$libraries/bin" "$root/opt/venv/bin"
sed -i '1s|^#!.*|#!/opt/venv/bin/python|' "$root"/opt/venv/bin/*

cp "$here/agent.py" "$here/local.cil" "$here/policy-modules.txt" "$root/opt"
cp "$here/agent.service" "$root/etc/systemd/system"
isolated --net --root="$root" env -i PATH=/usr/sbin:/usr/bin sh -c "$(cat "$here/configure.sh")"

cp "$root"/boot/vmlinuz-* "$folder/kernel"
cp "$root/boot/initrd" "$folder/initrd"
rm -f "$folder/disk.new"
mke2fs -q -t ext4 -d "$root" "$folder/disk.new" 3G
mv "$folder/disk.new" "$folder/disk.img"
rm -rf --one-file-system "$root"
