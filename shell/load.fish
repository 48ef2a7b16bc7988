# This is what one typed line sources, or an rc file gets from shell-init. It loads
# __tmcp_code: the helper, and the recorder too if __tmcp_tag is set.
# It leaves the status as it found it.
function __tmcp_load
    if echo $__tmcp_code | source; and __tmcp_install
        set -q __tmcp_tag; and __tmcp_record
        echo "$__tmcp_image helper" >$__tmcp_dir/loaded
    else
        echo "$__tmcp_image stub" >$__tmcp_dir/loaded
    end
    functions -e __tmcp_load
    for name in code image previous
        set -eg __tmcp_$name
    end
    return $argv[1]
end
__tmcp_load $__tmcp_previous
