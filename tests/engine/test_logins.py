"""A password in a state's name stays out of results and logs."""

import subprocess
import sys
from pathlib import Path


def test_states_that_never_run_hide_their_logins_too(site):
    site.write(
        "states/main.sls",
        """
        https://ann:guarded-secret@127.0.0.1/a.git:
          git.latest:
            - target: @WORK@/a
            - unless: 'true'
        broken: test.fail_without_changes
        blocked:
          http.query:
            - name: https://bob:blocked-secret@127.0.0.1/
            - require: [broken]
        """,
    )
    command = [Path(sys.executable).with_name("salt-call"), "-c", site.config_dir, "-l", "info"]
    done = subprocess.run([*command, "state.apply", "main"], capture_output=True, text=True)
    assert "127.0.0.1/a.git" in done.stdout and "127.0.0.1/a.git" in done.stderr
    assert "-secret" not in done.stdout + done.stderr
