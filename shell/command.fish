# What surrounds one of our commands in fish: the marks at its start and end, and
# the pagers. The helper (helper.fish) and the stub (stub.fish) both use it. It
# reads the variables of a request, which shell.go describes.

function __tmcp_mark
    builtin printf %s "$__tmcp_mark_open$__tmcp_id$argv[1]$__tmcp_mark_shut" >/dev/tty
end

function __tmcp_begin
    set -g __tmcp_stopped (count (__tmcp_stopped_jobs))
    set -g __tmcp_undo true
    for name in (string split -n ' ' -- $__tmcp_pagers)
        set -l restore "set -eg $name"
        set -qg $name; and set restore "set -gu $name "(string escape -- "$$name")
        set -qgx $name; and set restore "set -gx $name "(string escape -- "$$name")
        # A pager that the command itself chose stays.
        set -a __tmcp_undo "test \"\$$name\" = cat; and $restore"
        set -gx $name cat
    end
    # exit ends only a file that is being sourced, so the guarded line sources the command.
    if functions -- (string split -n ' ' -- $__tmcp_words) '' 2>/dev/null | string match -qr '(^|[;&|]|\b(and|or|builtin))\s*exit\b'
        set -g __tmcp_line $__tmcp_guarded_line
    end
end

function __tmcp_stopped_jobs
    jobs -q; and LC_ALL=C jobs | string match -r '\tstopped\t'
end

# __tmcp_finish reports that the command ended with the status $argv[1], and undoes our changes.
function __tmcp_finish
    set -q __tmcp_undo; or return 0
    set -l code $argv[1]
    # fish gives 0 for Ctrl-Z.
    test (count (__tmcp_stopped_jobs)) -gt $__tmcp_stopped; and set code 148
    __tmcp_mark E$code
    for step in $__tmcp_undo
        eval $step
    end
    for name in undo stopped id mark_open mark_shut command line safe_line guarded_line check pagers words opaque turns_off
        set -eg __tmcp_$name
    end
end
