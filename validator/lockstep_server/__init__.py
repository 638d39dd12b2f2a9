"""lockstep-server: Lockstep on a BOINC server. docs/operators.md is its manual."""
