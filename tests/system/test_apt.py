"""pkg, pkgrepo and debconf with the real apt, dpkg and debconf."""

import random
import shlex
import subprocess
import sys

import pytest
from support.packages import DEB_REPOSITORY, build_deb, build_debs, change, changes_of, use_debs
from support.throwaway import require_tools, root  # noqa: F401

import saltern
from saltern.modules.pkg.versions import compare_debian

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    require_tools("apt-get", "apt-ftparchive", "gpg")
    return build_debs(tmp_path_factory.mktemp("debs"))


@pytest.fixture
def host(root, repository):  # noqa: F811
    use_debs(root, repository)
    return root


def test_versions_are_ordered_as_dpkg_orders_them():
    require_tools("dpkg")
    pick = random.Random(1)
    for _ in range(200):
        one, other = ("1" + "".join(pick.choices("019a.+~", k=3)) for _ in range(2))
        relation = ("eq", "gt", "lt")[compare_debian(one, other)]
        subprocess.run(["dpkg", "--compare-versions", one, relation, other], check=True)


@pytest.mark.parametrize("journal", [False, True])
def test_the_list_of_packages_is_dpkg_s(host, journal):
    record = "Package: extra\nStatus: install ok installed\nArchitecture: m68k\nVersion: 1\n\n"
    place = "updates/0001" if journal else "status"
    host.run(["tee", "-a", f"/var/lib/dpkg/{place}"], stdin=record)
    layout = "${db:Status-Status} ${Package} ${Version}\n"
    rows = map(str.split, host.run(["dpkg-query", "-W", "-f", layout]).stdout.splitlines())
    listed = host.salt_call("pkg.list_pkgs")
    assert listed["extra:m68k"] == "1"
    found = {("installed", name.split(":")[0], version) for name, version in listed.items()}
    assert found == {tuple(row) for row in rows if row[0] == "installed"}


def test_neighbours_are_aggregated_and_keep_their_own_results(host):
    host.configure(state_aggregate=["pkg"])
    host.run(["rm", "-f", "/var/log/apt/history.log"])
    sls = """
        dpkg: pkg.installed
        alpha: {pkg.installed: [version: '1.*']}
        two: {pkg.installed: [pkgs: [curious]]}
        skipped: {pkg.installed: [name: beta, onlyif: 'false']}
        told: {test.succeed_with_changes: [onchanges: [pkg: two]]}
    """
    changes = changes_of(host.apply(sls))
    assert changes.pop("told")
    assert changes == {
        "dpkg": {},
        "alpha": change("alpha", "", "1.5-1"),
        "two": change("curious", "", "1.0-1"),
        "skipped": {},
    }
    assert host.read("/var/log/apt/history.log").count("Commandline:") == 1
    assert not host.exists("/etc/beta.conf")


def test_later_packages_are_fetched_while_earlier_states_run(host):
    host.write("/etc/apt/sources.list", DEB_REPOSITORY.replace("file:", "copy:"))
    cache = "/var/cache/apt/archives"
    results = host.apply(f"""
        curious: pkg.installed
        fetched:
          cmd.run:
            - name: until ls {cache}/beta_*; do sleep 0.1; done; test ! -e /etc/beta.conf
            - timeout: 120
        unknown: pkg.installed
        beta: {{pkg.installed: [install_recommends: False]}}
        gamma: {{pkg.installed: [onlyif: 'false']}}
    """)
    assert [each["result"] for each in results.values()] == [True, True, False, True, True]
    assert results["beta"]["changes"].keys() == {"alpha", "beta"}
    assert host.salt_call("pkg.prefetch", "pkgs=[beta, gamma]") == [f"{cache}/gamma_1.0-1_all.deb"]
    assert host.salt_call("pkg.prefetch", "gamma") == []
    assert "saltern" not in host.run(["ls", "/var/cache/apt"]).stdout


def test_a_failure_among_aggregated_states_stays_with_its_own(host):
    sls = """
        alpha: {pkg.installed: [aggregate: True]}
        unknown: {pkg.installed: [aggregate: True]}
        curious: {pkg.installed: [aggregate: True, require: [pkg: unknown]]}
    """
    results = [(each["result"], list(each["changes"])) for each in host.apply(sls).values()]
    assert results == [(True, ["alpha"]), (False, []), (False, [])]
    assert not host.exists("/etc/curious.conf")


def test_installing_is_predicted_done_once_and_refreshes_once(host):
    sls = """
        alpha: {pkg.installed: [version: '1.*']}
        both: {pkg.installed: [pkgs: ['alpha:all', beta], install_recommends: False, refresh: True]}
        curious: pkg.installed
    """
    host.run(["apt-get", "update"])
    expected = {
        "alpha": change("alpha", "", "1.5-1"),
        "both": change("beta", "", "1:1.0-1"),
        "curious": change("curious", "", "1.0-1"),
    }
    assert changes_of(host.apply(sls, test=True))["alpha"] == expected["alpha"]
    assert changes_of(host.apply(sls)) == expected
    assert not any(changes_of(host.apply(sls)).values())
    assert host.read("/refreshes") == "\n\n"
    assert host.read("/asked") == "noninteractive\n"


def test_versions_suites_and_holds(host):
    results = host.apply("""
        pin: {pkg.installed: [name: alpha, version: 1.0-1, hold: True]}
        edit: {file.managed: [name: /etc/alpha.conf, contents: mine, show_changes: False]}
        nothing: pkg.uptodate
        range: {pkg.installed: [pkgs: [alpha: '>1.0-1,<2']]}
        release: {pkg.unheld: [name: alpha]}
        all: pkg.uptodate
        current: {pkg.latest: [name: alpha]}
        edge: {pkg.latest: [name: alpha, fromrepo: edge]}
        newer-will-do: {pkg.installed: [name: alpha, version: 2.0-1, allow_updates: True]}
        down: {pkg.installed: [sources: [alpha: /srv/debs/pool/stable/alpha_1.0-1.deb]]}
        same: {pkg.installed: [sources: [alpha: /srv/debs/pool/stable/alpha_1.0-1.deb]]}
        hold: {pkg.held: [name: alpha]}
    """)
    changes = changes_of(results)
    assert changes["pin"] == change("alpha", "install", "1.0-1\nhold")
    assert changes["range"] == change("alpha", "1.0-1", "1.5-1")
    assert changes["release"]["alpha"]["changes"] == {"old": "hold", "new": "install"}
    assert changes["all"] == change("alpha", "1.5-1", "2.0-1")
    assert changes["edge"] == change("alpha", "2.0-1", "3.0-1")
    assert changes["down"] == change("alpha", "3.0-1", "1.0-1")
    assert not any(changes[key] for key in ("nothing", "current", "newer-will-do", "same"))
    assert "alpha" in host.run(["apt-mark", "showhold"]).stdout
    assert host.read("/etc/alpha.conf") == "mine\n"


def test_virtual_packages_removal_and_changes_by_other_states(host):
    changes = changes_of(
        host.apply("""
            virtual: {pkg.installed: [name: greek-letter]}
            provided: {pkg.installed: [name: greek-letter]}
            real: {pkg.installed: [name: alpha]}
            other-version: {pkg.removed: [name: alpha, version: '<2']}
            dpkg -r alpha: cmd.run
            gone: {pkg.removed: [name: alpha]}
            remove: {pkg.removed: [name: gamma]}
            purge: {pkg.purged: [name: gamma]}
            empty: {pkg.installed: [pkgs: []]}
        """)
    )
    assert changes["virtual"] == change("gamma", "", "1.0-1")
    assert changes["real"] == change("alpha", "", "2.0-1")
    assert changes["remove"] == change("gamma", "1.0-1", "")
    assert changes["purge"] == {"installed": {}, "removed": change("gamma", "1.0-1", "")}
    assert not any(changes[key] for key in ("provided", "other-version", "gone", "empty"))
    assert host.salt_call("pkg.purge", "alph*")["removed"] == change("alpha", "2.0-1", "")


def test_failures_name_their_cause(host):
    results = host.apply("""
        --purge: pkg.installed
        bash-: pkg.installed
        alph.: pkg.installed
        old: {pkg.installed: [name: alpha, version: '0.1']}
        misnamed: {pkg.installed: [sources: [beta: /srv/debs/pool/stable/alpha_1.0-1.deb]]}
        script: {pkg.installed: [pkgs: [broken, gamma]]}
        mend: {pkg.removed: [name: broken]}
    """)
    assert results.pop("mend")["changes"] == change("broken", "1.0-1", "")
    causes = ["not a package name"] * 2 + ["Unable to locate package alph."]
    causes += ["available: 3.0-1, 2.0-1", "holds the package 'alpha'", "the widget is jammed"]
    for cause, result in zip(causes, results.values(), strict=True):
        assert (result["result"], cause in result["comment"]) == (False, True), result
    assert results["script"]["changes"] == change("gamma", "", "1.0-1")


def test_a_run_outlasts_an_upgrade_of_saltern_itself(host, tmp_path):
    replaced = f"{saltern.__path__[0]}/states/environ.py"
    script = f"echo 'raise ImportError' >{shlex.quote(replaced)}"
    build_deb(tmp_path, tmp_path / "pool", "saltern", "99", postinst=script)
    host.copy_in(tmp_path / "pool", "/srv/new")
    results = host.apply("""
        saltern: {pkg.installed: [sources: [saltern: /srv/new/saltern_99.deb], refresh: False]}
        LATER: {environ.setenv: [value: works]}
    """)
    assert changes_of(results)["LATER"] == {"LATER": "works"}
    assert host.read(replaced) == "raise ImportError\n"


def test_it_waits_for_the_lock(host):
    # The holder lets go only once apt-get has met the lock.
    holder = (
        "import fcntl, os, time\n"
        "lock = open('/var/lib/dpkg/lock-frontend', 'w')\n"
        "fcntl.lockf(lock, fcntl.LOCK_EX)\n"
        "print(flush=True)\n"
        "while not os.path.exists('/refused'): time.sleep(0.02)\n"
    )
    wrapper = '#!/bin/sh\n/usr/bin/apt-get "$@" || { touch /refused; exit 100; }\n'
    host.write("/usr/local/bin/apt-get", wrapper, 0o755)
    with host.start([sys.executable, "-c", holder], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            assert host.state("pkg.installed", "alpha")["changes"] == change("alpha", "", "2.0-1")
            assert host.exists("/refused")
        finally:
            host.write("/refused", "")


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("a.list", ""),
        ("a.list", "[signed-by=/etc/apt/keys/a.asc] "),
        ("a.sources", "[signed-by=/etc/apt/keys/a.gpg] "),
    ],
)
def test_a_signed_repository_is_added_used_and_removed(host, file, options):
    line, path = f"deb {options}file:/srv/debs stable main", f"/etc/apt/sources.list.d/{file}"
    host.write("/etc/apt/sources.list", "# Nothing\n")
    sls = f"""
        repo: {{pkgrepo.managed: [name: '{line}', file: {path}, key_url: /srv/debs/key.asc]}}
        alpha: pkg.installed
    """
    assert host.apply(sls, test=True)["repo"]["changes"] == {"repo": line}
    assert not host.exists(path)
    expected = {"repo": {"repo": line}, "alpha": change("alpha", "", "2.0-1")}
    assert changes_of(host.apply(sls)) == expected
    assert not any(changes_of(host.apply(sls)).values())
    assert host.read("/refreshes") == "\n"
    off = host.state("pkgrepo.managed", line, enabled=False, refresh=False)
    assert off["changes"]["disabled"] == {"old": False, "new": True}
    assert host.state("pkgrepo.absent", line)["changes"] == {"repo": line}
    assert not host.exists(path)


def test_bad_repositories(host):
    before = host.read("/etc/apt/sources.list")
    results = host.apply(f"""
        lines: {{pkgrepo.managed: [name: "deb file:/a a main\\ndeb file:/b b main"]}}
        suite: {{pkgrepo.managed: [name: '{DEB_REPOSITORY}', dist: "a main\\ndeb file:/b b"]}}
        bare: {{pkgrepo.managed: [name: 'deb file:/a stable']}}
        key: {{pkgrepo.managed: [name: 'deb file:/a ./', key_text: '<html>']}}
        absent: {{pkgrepo.managed: [name: 'deb file:/a ./', file: /etc/apt/sources.list.d/a.list]}}
    """)
    causes = ["not a line", "one line", "components", "not hold an OpenPGP", "File not found"]
    for cause, result in zip(causes, results.values(), strict=True):
        assert (result["result"], cause in result["comment"]) == (False, True), result
    assert host.read("/etc/apt/sources.list") == before


def test_debconf(host):
    host.write("/srv/salt/answers", "# Comment\nalpha alpha/size select {{ 2 * 21 }}\n")
    sls = """
        alpha:
          debconf.set:
            - data:
                alpha/start: {type: boolean, value: True}
                alpha/secret: {type: password, value: hunter2 $HOME}
        file: {debconf.set_file: [source: 'salt://answers', template: jinja]}
    """
    assert "hunter2" not in str(host.apply(sls, test=True))
    assert changes_of(host.apply(sls)) == {
        "alpha": {"alpha/start": "true", "alpha/secret": "(password hidden)"},
        "file": {"alpha/size": "42"},
    }
    assert not any(changes_of(host.apply(sls)).values())
    assert (
        host.run(["debconf-communicate"], stdin="GET alpha/secret\n").stdout == "0 hunter2 $HOME\n"
    )
    two_lines = {"alpha/name": {"type": "string", "value": "a\nalpha alpha/start boolean false"}}
    assert "one line" in host.state("debconf.set", "alpha", data=two_lines)["comment"]
    assert ["alpha/start", "boolean", "true"] in host.salt_call("debconf.show", "alpha")


def test_the_files_of_a_package_are_listed(host):
    host.state("pkg.installed", "alpha")
    assert host.salt_call("pkg.file_list", "alpha", "gamma") == {
        "errors": ["gamma is not installed"],
        "files": ["/.", "/etc", "/etc/alpha.conf"],
    }


def test_a_glob_purges_what_is_left_of_a_removed_package(host):
    host.state("pkg.installed", "gamma")
    assert host.state("pkg.removed", "gam*")["changes"] == change("gamma", "1.0-1", "")
    result = host.state("pkg.purged", "old", pkgs=["gam*", "Old Tools"])
    assert (result["changes"]["removed"], len(result["warnings"])) == (
        change("gamma", "1.0-1", ""),
        1,
    )


def test_a_dry_run_predicts_an_install_from_a_suite_that_is_yet_to_be_added(host):
    predicted = host.state("pkg.installed", "alpha", fromrepo="future", test=True)
    assert (predicted["result"], list(predicted["changes"])) == (None, ["alpha"])
    assert (
        "'future' is invalid" in host.state("pkg.installed", "alpha", fromrepo="future")["comment"]
    )


def test_the_functions_that_change_packages(host):
    call = host.salt_call
    assert "file:/srv/debs stable InRelease" in call("pkg.refresh_db")
    assert call("pkg.available_version", "alpha", refresh=False) == "2.0-1"
    assert call("pkg.list_repo_pkgs", "alpha") == {"alpha": ["3.0-1", "2.0-1", "1.5-1", "1.0-1"]}
    assert call("pkg.install", "alpha", version="1.0-1") == change("alpha", "", "1.0-1")
    assert call("pkg.upgrade_available", "alpha", refresh=False) is True
    assert call("pkg.hold", "alpha")["alpha"]["changes"] == {"old": "install", "new": "hold"}
    assert "alpha" in call("pkg.get_locked_packages")
    assert call("pkg.upgrade", refresh=False) == {}
    assert call("pkg.unhold", "alpha")["alpha"]["changes"] == {"old": "hold", "new": "install"}
    assert call("pkg.upgrade", refresh=False) == change("alpha", "1.0-1", "2.0-1")
    assert call("pkg.upgrade_available", "alpha", refresh=False) is False
    assert call("pkg.install", "alpha", fromrepo="edge") == change("alpha", "2.0-1", "3.0-1")
    assert call("pkg.install", "beta") == change("beta", "", "1:1.0-1") | change(
        "gamma", "", "1.0-1"
    )
    assert call("pkg.remove", "beta") == change("beta", "1:1.0-1", "")
    assert call("pkg.autoremove")["gamma"] == {"old": "1.0-1", "new": ""}


def test_the_functions_that_describe_packages(host):
    call = host.salt_call
    host.run(["dpkg", "--install", "/srv/debs/pool/stable/alpha_1.0-1.deb"])
    details = call("pkg.info_installed", "alpha")["alpha"]
    assert (details["version"], details["summary"]) == ("1.0-1", "a test package")
    assert "Not installed: gamma" in call("pkg.info_installed", "gamma")
    owners = {"/etc/alpha.conf": "alpha", "/srv/debs": ""}
    assert call("pkg.owner", *owners) == owners


def test_files_are_verified_and_packages_selected(host):
    call = host.salt_call
    host.run(["dpkg", "--install", "/srv/debs/pool/stable/alpha_1.0-1.deb"])
    host.write("/etc/alpha.conf", "edited")
    edited = {"/etc/alpha.conf": {"mismatch": ["md5sum"], "type": "config"}}
    assert call("pkg.verify", "alpha") == edited
    assert call("lowpkg.modified", "alpha") == {"/etc/alpha.conf": ["checksum", "config"]}
    held = call("pkg.set_selections", selection={"hold": ["alpha"]})
    assert held == change("alpha", "install", "hold")
    shown = call("pkg.show", "beta", "nothing", filter="depends", refresh=True)
    assert shown == {"beta": {"1:1.0-1": {"Depends": "alpha"}}}


def test_a_signing_key_is_added_and_removed(host):
    call, place = host.salt_call, {"keydir": "/etc/own"}
    assert call("pkg.add_repo_key", "/srv/debs/key.asc", **place) is True
    ((keyid, key),) = call("pkg.get_repo_keys", **place).items()
    assert (key["uid"], key["fingerprint"][-16:]) == ("Test <test@example.test>", keyid)
    assert call("pkg.del_repo_key", keyid=key["fingerprint"], **place) == key["fingerprint"]
    assert host.run(["ls", "/etc/own"]).stdout == ""


@pytest.mark.parametrize(
    ("function", "arguments", "answer"),
    [
        ("pkg.normalize_name", ["zsh:all"], "zsh"),
        ("pkg.normalize_name", ["zsh:m68k"], "zsh:m68k"),
        ("pkg.version_cmp", ["1.9-1", "1.10-1"], -1),
        ("pkg.version_cmp", ["1:1.0", "2.0"], 1),
        ("pkg.version_cmp", ["1:2.0", "2.0", True], 0),
        ("pkg_resource.version_compare", ["1.0~rc1", "<", "1.0"], True),
        ("pkg_resource.version", ["nothing"], ""),
        ("pkg_resource.version_compare", ["1.0", "!=", "1.00"], False),
    ],
)
def test_names_and_versions(site, function, arguments, answer):
    require_tools("dpkg")
    site.configure(providers={"pkg": "aptpkg"})
    assert site.call(function, *arguments) == answer


def test_the_functions_for_repositories(host):
    call, line, path = host.salt_call, "deb file:/a ./", "/etc/apt/sources.list.d/a.list"
    assert call("pkg.mod_repo", line, file=path, refresh=False)[line]["file"] == path
    assert call("pkg.get_repo", line)["dist"] == "./"
    listed = call("pkg.list_repos")
    assert [each["dist"] for each in listed["file:/srv/debs"]] == ["stable", "edge"]
    assert call("pkg.del_repo", line) == f"Repo '{line}' has been removed from {path}."
    assert "does not exist" in call("pkg.del_repo", line)


def test_the_debconf_functions(host):
    call = host.salt_call
    host.write("/srv/salt/answers", "alpha alpha/secret password hunter2\n")
    assert call("debconf.set", "alpha", "alpha/name", "string", "two", "words") is True
    assert call("debconf.set_file", "salt://answers") is True
    assert call("debconf.get_selections")["alpha"] == [
        ["alpha/name", "string", "two words"],
        ["alpha/secret", "password", "(password hidden)"],
    ]


def test_a_watch_and_a_users_install(host):
    host.write(
        "/srv/salt/_modules/pkg.py",
        """
        def install(pkgs, **kwargs):
            __salt__["cmd.run"](f"dpkg --install /srv/debs/pool/stable/{pkgs[0]}_1.0-1.deb")
        """,
    )
    host.salt_call("saltutil.sync_modules")
    results = host.apply("""
        alpha: pkg.installed
        watching: {pkg.installed: [pkgs: [alpha], watch: [alpha]]}
        asked: {pkg.mod_watch: [pkgs: [alpha], sfun: removed]}
    """)
    assert changes_of(results) == {
        "alpha": change("alpha", "", "1.0-1"),
        "watching": {},
        "asked": change("alpha", "1.0-1", ""),
    }
    assert not host.exists("/refreshes")
