#compdef @COMMANDS@
_saltern() {
    local line="${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX" entry
    local -a whole modules
    for entry in ${(f)"$(print -r -- $line | saltern completion --answer 2>/dev/null)"}; do
        entry=${${entry//:/\\:}/$'\t'/:}
        if [[ $entry == *. && $entry != *:* ]]; then modules+=($entry); else whole+=($entry); fi
    done
    if (( $#whole + $#modules )); then
        _describe -t saltern word whole -- modules -S ''
    else
        compset -P '--*='
        _files
    fi
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _saltern "$@"
else
    compdef _saltern @COMMANDS@
fi
