#!/bin/sh
# Installed in a project as bin/lockstep_check, bin/lockstep_compare and bin/lockstep_assimilate.
#
# BOINC counts every exit code but 0 and 3 against the volunteer, and a Python that cannot start
# exits with 1 or 127. So a verdict of "invalid" has a code of its own, and all else becomes 3.
bin=${0%/*}

# Where hooks.py keeps the checked copy of an upload, JOB.PART.ATTEMPT_REPLICA_rRANDOM_0.
find_copy() {
    name=${1##*/}
    workunit=${name%_*_r*_0}
    job=$bin/../lockstep_jobs/${workunit%%.*} attempt=${workunit#*.}
    copy=$job/checked/$attempt/$name
}

# What checked_copy in hooks.py does with a sound upload under a quorum. Otherwise it fails, and
# leaves it to Python to say why.
copy_for_quorum() {
    read -r terms <"$job/job.json" || return
    limit=${terms#'{"format": 1, "audit_seconds": null, "upload_bytes": '}
    [ "$limit" != "$terms" ] || return
    aside=${copy%/*}/.$name.$$
    mkdir -p "${copy%/*}" && head -c "${limit%\}}" "$1" >"$aside" && cmp -s "$1" "$aside" &&
        "$bin/lockstep-validator" check "$job/${attempt%.*}.wu" "$aside" --shape-only &&
        sync "$aside" && mv "$aside" "$copy" && sync "${copy%/*}" && return
    rm -f "$aside"
    return 1
}

# Starting Python costs several times as much as judging a small result, and honest replicas, which
# are equal files, can do without it.
case ${0##*/}:$# in
    lockstep_check:1)
        find_copy "$1"
        [ -f "$copy" ] && exit 0
        for other in "${copy%/*}"/*; do
            [ -f "$other" ] && cmp -s "$1" "$other" && ln "$other" "$copy" && exit 0
        done
        copy_for_quorum "$1" >/dev/null 2>&1 && exit 0 ;;
    lockstep_compare:2)
        find_copy "$1"
        first=$copy
        find_copy "$2"
        [ "$first" -ef "$copy" ] && exit 0 ;;
esac

# It needs no site packages, and the search for them would be a third of its time.
python3 -I -S "$bin/lockstep-server" hook "$bin/.." "${0##*/lockstep_}" "$@"
case $? in
    0) exit 0 ;;
    10) exit 1 ;;
    *) exit 3 ;;
esac
