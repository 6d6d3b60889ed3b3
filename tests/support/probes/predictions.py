"""Where Salt words a dry run's `changes` differently from a real run's, and Saltern follows it.

Every other state must predict exactly the changes that it then reports.
"""

from fnmatch import fnmatchcase

# Their dry run may leave `changes` empty. It must still say that something would change.
WITHOUT_DETAILS = """
    alias.* alternatives.* archive.extracted cron.* file.cached file.copy file.decode file.mknod
    file.rename file.symlink group.* host.absent host.only ini.* kmod.* locale.* mount.*
    at.present kernelpkg.latest_installed
    netconfig.commit_confirmed npm.removed pip.installed pip.removed pip.uptodate pkg.held
    pkg.unheld pkgrepo.absent ssh_auth.* ssh_known_hosts.* sysctl.present timezone.system user.*
    virtualenv.managed lvm.* raid.present selinux.fcontext_policy_applied selinux.port_*
"""
_ACCESS = ("mode", "user", "group")


def agree(name, predicted, done):
    """Whether a dry run's Outcome foretold the `changes` that the real run reported."""
    if predicted.changes == done:
        return True
    if not predicted.changes and is_one_of(name, WITHOUT_DETAILS.split()):
        return True
    return any(is_one_of(name, names.split()) and same(predicted, done) for names, same in _WORDED)


def is_one_of(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _without(changes, *keys):
    return {key: value for key, value in changes.items() if key not in keys}


def _is_new_file(foretold, done):
    created = ({"diff": "New file"}, {"new": f"file {foretold.get('newfile')} created"})
    return foretold.keys() == {"newfile"} and _without(done, *_ACCESS) in created


def _new_file(predicted, done):
    """`newfile` against `diff: New file`."""
    return _is_new_file(predicted.changes, done)


def _first_lines(predicted, done):
    """`new` against a diff from nothing."""
    diff = done.get("diff", "")
    return predicted.changes.keys() == {"new"} and ("@@ -0,0 " in diff or "@@" not in diff != "")


def _updated(predicted, done):
    """`PATH: updated` against a diff."""
    return list(predicted.changes.values()) == ["updated"] and done.keys() == {"diff"}


def _same_old(predicted, done):
    """A sentence against the new value."""
    return predicted.changes.keys() == done.keys() and predicted.changes["old"] == done["old"]


def _directory(predicted, done):
    """A real run repeats at the top what it says of each path, or says only that if silenced."""
    foretold = _without(predicted.changes, "forced", "backup")
    by_path = _without(done, "forced", "removed", *_ACCESS)
    return (
        by_path in (foretold, {"recursion": "Changes silenced"})
        and ("forced" in done) == ("forced" in predicted.changes)
        and all(path in foretold for path in done.get("removed", ()))
    )


def _recurse(predicted, done):
    """What is removed or replaced is foretold in the comment; a parent is made without a word."""
    foretold, written = predicted.changes, _without(done, "removed")
    return (
        all(
            path in predicted.comment
            for path in [*done.get("removed", ()), *written - foretold.keys()]
        )
        and all(
            foretold[path] == {path: {"directory": "new"}} for path in foretold - written.keys()
        )
        and all(
            foretold[path] in (written[path], {path: written[path].get(path)})
            or _is_new_file(foretold[path], written[path])
            for path in foretold.keys() & written
        )
    )


def _patch(predicted, done):
    """The output of `patch --dry-run` against that of `patch`."""
    said = predicted.changes.get("stdout", "").replace("checking file", "patching file")
    return said == done.get("stdout")


def _relinked(predicted, done):
    """`change` against `new`."""
    return predicted.changes == {"change": done.get("new")}


def _git_setting(predicted, done):
    """A real run puts the values under the setting's name."""
    return [predicted.changes] == list(done.values())


def _git_clone(predicted, done):
    """The commit is known, or known in full, only once it is cloned."""
    revisions = ("revision", "HEAD")
    return "new" in done and _without(predicted.changes, *revisions) == _without(done, *revisions)


def _grain(predicted, done):
    """`new: NAME` or `changed: {NAME: VALUE}` against the top grain's whole value."""
    ((word, what),) = predicted.changes.items() or [("", "")]
    names, tops = [what] if isinstance(what, str) else what, done.get("new", done)
    return word in ("new", "changed") and all(name.startswith(tuple(tops)) for name in names)


def _packages(predicted, done):
    """`new: installed` against a version. Dependencies and providers are known only afterwards."""
    if done.keys() == {"installed", "removed"}:
        done = done["installed"] | done["removed"]
    is_added = any(each.get("new") for each in done.values())
    unknown = [predicted.changes[name]["new"] for name in predicted.changes.keys() - done]
    is_provided = is_added and len(unknown) <= len(done.keys() - predicted.changes)
    return bool(predicted.changes) and (
        not unknown or (is_provided and {*unknown} == {"installed"})
    )


def _attributes(predicted, done):
    """The wanted `attrs` against the old and the new."""
    return "attrs" in done and predicted.changes == done | {"attrs": done["attrs"]["new"]}


def _service(predicted, done):
    """`NAME: BOOL`, for a start, a stop or a change at boot, is left to the comment."""
    return predicted.changes == {
        key: value for key, value in done.items() if type(value) is not bool
    }


def _commit(predicted, done):
    """A timed commit gets its ID when it is made."""
    return predicted.changes == _without(done, "commit_id")


def _debconf(predicted, done):
    """`New value: X` against `X`."""
    return predicted.changes == {name: f"New value: {value}" for name, value in done.items()}


_WORDED = [
    ("sysrc.*", _same_old),
    ("file.managed file.serialize netconfig.saved x509.pem_managed", _new_file),
    ("file.managed", _attributes),
    ("debconf.set debconf.set_file", _debconf),
    ("file.append file.prepend", _first_lines),
    ("file.comment file.uncomment", _updated),
    ("file.directory", _directory),
    ("file.recurse", _recurse),
    ("file.patch", _patch),
    ("file.symlink", _relinked),
    ("service.*", _service),
    ("netconfig.managed", _commit),
    ("git.config_set", _git_setting),
    ("git.latest git.detached", _git_clone),
    ("grains.present grains.list_present", _grain),
    ("pkg.installed pkg.latest pkg.removed pkg.purged", _packages),
]
