# Runs a command that came through the terminal, in a fish that has no helper.
# It follows command.fish, and leaves nothing of ours behind.

function __tmcp_return
    return $argv[1]
end

# An interrupt abandons the whole line, and then only the event calls this.
function __tmcp_end --on-event fish_postexec
    set -l code $status
    __tmcp_finish $code
    functions -e __tmcp_return __tmcp_end
    # A helper would share these.
    set -q __tmcp_dir; or functions -e __tmcp_mark __tmcp_begin __tmcp_stopped_jobs __tmcp_finish
    set -eg __tmcp_shown
    set -eg __tmcp_previous
    return $code
end

__tmcp_begin
builtin printf %s $__tmcp_shown
__tmcp_mark S
__tmcp_return $__tmcp_previous
eval $__tmcp_line
__tmcp_end
