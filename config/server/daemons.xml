<!-- The daemons of one app, for the project's config.xml. The scripts are named bare, without the
     list of arguments that BOINC allows: with one, some releases pass no arguments at all. -->
<daemons>
    <daemon>
        <cmd>script_validator --app ${app} -d 2 --credit_from_wu --init_script lockstep_check --compare_script lockstep_compare</cmd>
        <output>${app}_validator.log</output>
        <pid_file>${app}_validator.pid</pid_file>
    </daemon>
    <daemon>
        <cmd>script_assimilator --app ${app} -d 2 --script lockstep_assimilate</cmd>
        <output>${app}_assimilator.log</output>
        <pid_file>${app}_assimilator.pid</pid_file>
    </daemon>
</daemons>
