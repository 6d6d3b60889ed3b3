# Completion of Saltern's commands, for fish.
function __saltern_complete
    set -l found (commandline --cut-at-cursor --current-process | saltern completion --answer 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path (commandline --cut-at-cursor --current-token) ''
    end
end
for name in @COMMANDS@
    complete --command $name --no-files --arguments '(__saltern_complete)'
end
