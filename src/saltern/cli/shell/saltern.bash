# Completion of Saltern's commands, for bash.
_saltern() {
    local line=${COMP_LINE:0:COMP_POINT} found word
    # bash replaces only what follows the last = or : of a word.
    local before=${line##*[[:space:]]}
    before=${before%"$2"}
    found=$(printf '%s\n' "$line" | saltern completion --answer 2>/dev/null)
    COMPREPLY=()
    while read -r word _; do
        if [ -n "$word" ]; then COMPREPLY+=("${word#"$before"}"); fi
    done <<<"$found"
    case ${COMPREPLY[0]-} in *.) compopt -o nospace 2>/dev/null ;; esac
    return 0
}
complete -o default -F _saltern @COMMANDS@
