# shellcheck shell=sh
# Last, so that Salt's commands are found for as long as Salt is installed.
case :$PATH: in
    *:/opt/saltern/bin:*) ;;
    *) PATH=$PATH:/opt/saltern/bin ;;
esac
