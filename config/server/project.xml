<!-- The platforms and one app, for the project's project.xml. -->
<boinc>
    <!-- each platform -->
    <platform>
        <name>${name}</name>
        <user_friendly_name>${title}</user_friendly_name>
    </platform>
    <!-- end -->
    <app>
        <name>${app}</name>
        <user_friendly_name>${title}</user_friendly_name>
    </app>
</boinc>
