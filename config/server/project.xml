<!-- The platform and one app, for the project's project.xml. -->
<boinc>
    <platform>
        <name>${platform}</name>
        <user_friendly_name>Linux running on an AMD x86_64 or Intel EM64T CPU</user_friendly_name>
    </platform>
    <app>
        <name>${app}</name>
        <user_friendly_name>${title}</user_friendly_name>
    </app>
</boinc>
