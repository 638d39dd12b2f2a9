#!/bin/sh
# Installed in a project as bin/lockstep_check, bin/lockstep_compare and bin/lockstep_assimilate.
#
# BOINC counts every exit code but 0 and 3 against the volunteer, and a Python that cannot start
# exits with 1 or 127. So a verdict of "invalid" has a code of its own, and all else becomes 3.
bin=${0%/*}
"$bin/lockstep-server" hook "$bin/.." "${0##*/lockstep_}" "$@"
case $? in
    0) exit 0 ;;
    10) exit 1 ;;
    *) exit 3 ;;
esac
