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
    copy=$bin/../lockstep_jobs/${workunit%%.*}/checked/${workunit#*.}/$name
}

# Honest replicas are equal files, so most calls need no Python.
case ${0##*/}:$# in
    lockstep_check:1)
        find_copy "$1"
        [ -f "$copy" ] && exit 0
        for other in "${copy%/*}"/*; do
            [ -f "$other" ] && cmp -s "$1" "$other" && ln "$other" "$copy" && exit 0
        done ;;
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
