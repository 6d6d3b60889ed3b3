# shellcheck shell=sh
# Last, so that Salt's commands are found for as long as Salt is installed.
case :$PATH: in
    *:/opt/saltern/bin:*) ;;
    *) PATH=$PATH:/opt/saltern/bin ;;
esac
# A leading colon stands for the system's own pages.
case :${MANPATH-}: in
    *:/usr/share/saltern/man:*) ;;
    *) export MANPATH="${MANPATH-}:/usr/share/saltern/man" ;;
esac
# bash-completion would load this only for the command `saltern`.
if [ -n "${BASH_VERSION-}" ] && [ -n "${PS1-}" ] &&
    [ "$(command -v salt)" = /opt/saltern/bin/salt ]; then
    # shellcheck source=/dev/null
    . /usr/share/bash-completion/completions/saltern
fi
