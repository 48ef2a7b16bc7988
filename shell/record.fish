# The recorder, which shell-init adds to the helper. It logs each command's text,
# directory, time and status, and numbers each prompt with an underline colour,
# which shows nothing. shell_record.go describes the log, and reads it.

function __tmcp_record
    set -q __tmcp_number; or set -g __tmcp_number 0
    set -g __tmcp_log {$__tmcp_logs}(math -s0 "floor($__tmcp_number / 100) % 2")
    for file in {$__tmcp_logs}0 {$__tmcp_logs}1
        test -e $file; or true >$file
    end
    __tmcp_log_entry '\036I\037'
end

function __tmcp_forget --on-event fish_exit
    command rm -rf -- $__tmcp_dir 2>/dev/null
end

# fish reports a write that fails, whatever is done with its errors. So the files
# have room reserved, and after one failure nothing more is tried.
function __tmcp_log_entry
    test -f "$__tmcp_log" -a -w "$__tmcp_log"; or return
    printf $argv >>$__tmcp_log; or set __tmcp_log ''
end

function __tmcp_record_start --on-event fish_preexec
    set -g __tmcp_ran 0
    jobs -q; and set __tmcp_ran (count (__tmcp_stopped_jobs))
    set -l fields '' $argv[1]
    if test -n "$fish_private_mode"; or string match -q ' *' -- $argv[1]
        set fields hidden ''
    else if functions -q fish_should_add_to_history; and not fish_should_add_to_history $argv[1]
        set fields hidden ''
    end
    __tmcp_log_entry '\036S\0%s\0\0%s\0%s\0%s\037' $__tmcp_number $PWD $fields
    if test -z "$fields[1]"; and set -q __tmcp_command; and test "$__tmcp_command" != $argv[1]
        __tmcp_log_entry '\036G\0%s\0%s\0\037' $__tmcp_number $__tmcp_command
    end
end

# fish has no clock, but says how long the command took.
function __tmcp_record_end --on-event fish_postexec
    set -l code $status
    set -q __tmcp_ran; or return
    # fish gives 0 for Ctrl-Z.
    jobs -q; and test (count (__tmcp_stopped_jobs)) -gt $__tmcp_ran; and set code 148
    set -eg __tmcp_ran
    __tmcp_log_entry '\036E\0%s\0+%s\0%s\0\037' $__tmcp_number "$CMD_DURATION" $code
    set __tmcp_number (math $__tmcp_number + 1)
    if string match -q '*00' $__tmcp_number
        set __tmcp_log {$__tmcp_logs}(math "$__tmcp_number / 100 % 2")
        test -f $__tmcp_log -a -w $__tmcp_log; and true >$__tmcp_log
    end
end

# The prompt is wrapped at the last moment, since a later line of the rc file may replace it.
function __tmcp_tint_prompt --on-event fish_prompt
    set -g __tmcp_colour \e"[58:2::$__tmcp_tag:"(math -s0 "floor($__tmcp_number / 256) % 256"):(math "$__tmcp_number % 256")m
    functions -q fish_prompt; or return
    test (functions --details --verbose fish_prompt)[5] = 'Numbered by tmux-mcp'; and return
    functions -e __tmcp_their_prompt
    functions --copy fish_prompt __tmcp_their_prompt
    # Theirs runs first, and so sees the status. The number is given again after each change of colour.
    function fish_prompt --description 'Numbered by tmux-mcp'
        __tmcp_their_prompt $argv | string replace -ra '^|\e\[[0-9;:]*m' '${0}'$__tmcp_colour | string replace -r '$' \e'[59m'
    end
end
