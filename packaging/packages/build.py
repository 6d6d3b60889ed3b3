"""Build a deb and an rpm around a bundle, and leave them and their checksums beside it.

Both hold all that is in files/, and the completion scripts and manual pages that this checkout's
Saltern generates.
"""

import argparse
import gzip
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime
from email.utils import format_datetime
from pathlib import Path

from saltern.cli import completion, manual
from saltern.cli.shell.catalogue import COMMANDS

HERE = Path(__file__).resolve().parent
PACKAGING = HERE.parent
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
ROLES = "api", "master", "minion", "syndic"
MAINTAINER = os.environ.get("MAINTAINER") or "Saltern maintainers <saltern@example.org>"


class BundleError(Exception):
    """The archive is not one that `make bundle` has left."""


class Bundle:
    def __init__(self, archive: Path) -> None:
        pattern = rf"saltern-(\d[\w.+]*)-linux-({'|'.join(DEBIAN_ARCHITECTURES)})\.tar\.xz"
        if not (name := re.fullmatch(pattern, archive.name)):
            raise BundleError(f"{archive} is not named saltern-VERSION-linux-ARCH.tar.xz")
        if Path(f"{archive}.sha256").read_text().split()[:1] != [sha256(archive)]:
            raise BundleError(f"{archive} does not match its checksum")
        self.archive, self.version, self.arch = archive, name[1], name[2]
        # For dpkg and rpm a tilde sorts first, which gives Python's order: dev, a, b, rc, release.
        marked = re.sub(r"^([\d.]+)(a|b|rc)", r"\1~\2", self.version)
        self.package_version = marked.replace(".dev", "~~dev")
        self.built = datetime.fromtimestamp(archive.stat().st_mtime, UTC)


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode() if isinstance(content, str) else content
    path.write_bytes(data)
    path.chmod(0o755 if data.startswith(b"#!") else 0o644)


def fill(template: Path, bundle: Bundle, **values: str) -> str:
    values |= {"VERSION": bundle.package_version, "MAINTAINER": MAINTAINER}
    return re.sub(r"@([A-Z]+)@", lambda found: values[found[1]], template.read_text())


def files_in(tree: Path) -> list[Path]:
    return sorted(path for path in tree.rglob("*") if path.is_file() and not path.is_symlink())


def rename_services(text: str) -> str:
    """Salt's packages own the services called salt-*. The commands keep their names."""
    return re.sub(r"(?<!bin/)\bsalt-", "saltern-", text)


def write_services(tree: Path, unit_folder: str) -> None:
    for unit in PACKAGING.glob("systemd/*.service"):
        text = rename_services(unit.read_text())
        # Salt's daemon has the same keys and ports, so starting one stops the other.
        salt = unit.name.replace("@", "@%i")
        text = text.replace("\n\n[Service]", f"\nConflicts={salt}\nAfter={salt}\n\n[Service]")
        write(tree / unit_folder / rename_services(unit.name), text)
    for kind in ("sysv", "openrc"):
        script = rename_services((PACKAGING / kind / "salt-minion").read_text())
        for role in ROLES:
            path = tree / "usr/share/saltern" / kind / f"saltern-{role}"
            write(path, script.replace("minion", role))


def write_shell_files(tree: Path, zsh_folder: str) -> None:
    """Salt's packages own the usual paths for `salt*`, so every file here is named otherwise."""
    share = tree / "usr/share"
    write(share / "bash-completion/completions/saltern", completion.script("bash"))
    write(share / "zsh" / zsh_folder / "_saltern", completion.script("zsh"))
    write(share / "fish/vendor_conf.d/saltern.fish", completion.script("fish"))
    for name in COMMANDS:
        folder = share / ("man" if name == "saltern" else "saltern/man") / "man1"
        write(folder / f"{name}.1.gz", gzip.compress(manual.page(name).encode(), mtime=0))


def write_tree(tree: Path, bundle: Bundle, unit_folder: str) -> None:
    for source in files_in(HERE / "files"):
        write(tree / source.relative_to(HERE / "files"), source.read_bytes())
    write(tree / "usr/lib/saltern/bundle.tar.xz", bundle.archive.read_bytes())
    write(tree / "usr/lib/saltern/version", f"{bundle.version}\n")
    write_services(tree, unit_folder)
    (tree / "usr/bin").mkdir()
    (tree / "usr/bin/saltern").symlink_to("/opt/saltern/bin/saltern")


def build_deb(scratch: Path, bundle: Bundle) -> Path:
    tree, arch = scratch / "deb", DEBIAN_ARCHITECTURES[bundle.arch]
    write_tree(tree, bundle, "lib/systemd/system")
    write_shell_files(tree, "vendor-completions")
    changelog = (
        f"saltern ({bundle.package_version}-1) stable; urgency=medium\n\n"
        "  * Package the bundle of this version.\n\n"
        f" -- {MAINTAINER}  {format_datetime(bundle.built)}\n"
    )
    docs = tree / "usr/share/doc/saltern"
    write(docs / "changelog.Debian.gz", gzip.compress(changelog.encode(), mtime=0))
    write(docs / "copyright", (HERE / "copyright").read_text())
    files = files_in(tree)
    sums = (f"{hashlib.md5(f.read_bytes()).hexdigest()}  {f.relative_to(tree)}\n" for f in files)
    write(tree / "DEBIAN/md5sums", "".join(sums))
    size = sum(file.stat().st_size for file in files) // 1024
    for template in (HERE / "deb").iterdir():
        write(tree / "DEBIAN" / template.name, fill(template, bundle, ARCH=arch, SIZE=str(size)))
    package = scratch / f"saltern_{bundle.package_version}-1_{arch}.deb"
    # Ubuntu 16.04's dpkg reads neither zstd nor, in its first releases, a control.tar.xz.
    run("dpkg-deb", "--root-owner-group", "-Zgzip", "-z1", "--build", tree, package)
    return package


def build_rpm(scratch: Path, bundle: Bundle) -> Path:
    tree, spec = scratch / "rpm", scratch / "saltern.spec"
    write_tree(tree, bundle, "usr/lib/systemd/system")
    write_shell_files(tree, "site-functions")
    (tree / "usr/lib64").mkdir()  # for what depends on the processor
    (tree / "usr/lib/saltern").rename(tree / "usr/lib64/saltern")
    write(tree / "usr/share/licenses/saltern/LICENSE", (PACKAGING.parent / "LICENSE").read_text())
    write(spec, fill(HERE / spec.name, bundle, DATE=f"{bundle.built:%a %b %d %Y}"))
    macros = f"--define=_topdir {scratch}/top", f"--define=tree {tree}"
    run("rpmbuild", "-bb", "--quiet", f"--target={bundle.arch}-linux", *macros, spec)
    [package] = scratch.glob("top/RPMS/*/*.rpm")
    if key := os.environ.get("SIGNING_KEY"):
        run(
            "rpmsign",
            "--addsign",
            f"--define=_gpg_name {key}",
            "--define=__gpg /usr/bin/gpg",
            package,
        )
    return package


def main() -> None:
    parser = argparse.ArgumentParser(description="Build a deb and an rpm beside a bundle.")
    parser.add_argument("archive", type=Path)
    archive = parser.parse_args().archive
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="saltern-packages-") as scratch:
        try:
            bundle = Bundle(archive)
            for build in (build_deb, build_rpm):
                built = build(Path(scratch), bundle)
                package = shutil.move(built, archive.with_name(built.name))
                write(Path(f"{package}.sha256"), f"{sha256(package)}  {package.name}\n")
                print(package)
        except (BundleError, OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"Cannot build the packages: {error}") from None


if __name__ == "__main__":
    main()
