# The helper lets fish's own line editor take a command, so that it runs exactly
# as if it were typed. It needs command.fish, and __tmcp_dir: the private
# directory through which this shell is given requests.
#
# tmux-mcp writes the file "request" there and sends one key. Whoever first
# creates the file "answer" decides the request: the shell, or a caller that gives up.

function __tmcp_install
    set -l key ctrl-alt-shift-f12
    string match -q '3.*' $version; and set key \e\[24\;8~
    for mode in default insert
        bind -M $mode $key __tmcp_take; or return
    end
    # Handlers run in the order in which they were defined. Defining the person's
    # again puts ours first, so that what theirs print is not taken for output.
    for name in (functions --handlers-type generic | string replace -rf '^fish_postexec (?!__tmcp_)' '')
        functions -- $name | source
    end
    true
end

# The key also works in fish's `read`, so __tmcp_busy is set while any command runs.
function __tmcp_on_command --on-event fish_preexec
    set -g __tmcp_busy
end

function __tmcp_on_prompt --on-event fish_postexec
    set -l code $status
    set -eg __tmcp_busy
    __tmcp_finish $code
end

# A line that was abandoned before it ran has yet to show its start mark.
function __tmcp_on_abandon --on-event fish_cancel --on-event fish_posterror
    functions -q __tmcp_on_start; or return 0
    functions -e __tmcp_on_start
    __tmcp_mark S-abandoned
    __tmcp_finish 1
end

# __tmcp_take answers the key.
function __tmcp_take
    set -l answer taken
    if set -q __tmcp_busy
        set answer reading
    else if commandline | string length -q; or commandline --search-mode; or commandline --paging-mode
        set answer typed
    end
    # fish reports a redirection that fails, whatever is done with its errors.
    test -e $__tmcp_dir/request; and not test -e $__tmcp_dir/answer; or return
    echo $answer >?$__tmcp_dir/answer; or return
    test $answer = taken; and source $__tmcp_dir/request; or return

    __tmcp_begin
    # Defined now, it comes after the person's own handlers.
    function __tmcp_on_start --on-event fish_preexec
        functions -e __tmcp_on_start
        __tmcp_mark S
    end
    commandline --replace -- $__tmcp_line
    # A line that fish cannot parse would wait for more, so that goes through eval.
    if test -n "$__tmcp_check"; and not commandline --is-valid 2>/dev/null
        commandline --replace -- $__tmcp_safe_line
    end
    # As Enter does.
    contains -- "$fish_key_bindings" fish_vi_key_bindings fish_hybrid_key_bindings; and set fish_bind_mode insert
    commandline --function execute
end
