<?php
// Lockstep's fields on the page of project preferences. `lockstep-server install` rewrites this
// file. The project's own fields stay in project_specific_prefs.inc, in the functions own_prefs_*.

const LOCKSTEP_PREFS = [
    "lockstep_sync" => "Lockstep: how to wait for the GPU",
    "lockstep_kernel_ms" => "Lockstep: longest kernel, in ms (lower it if the desktop lags)",
    "lockstep_queue_ms" => "Lockstep: work queued ahead, in ms",
];
const LOCKSTEP_SYNC_MODES = ["blocking", "spin", "yield", "driver"];

// An empty value stands for the default, and so does any that the app would ignore.
function lockstep_clean_pref($name, $value) {
    if ($name == "lockstep_sync") {
        return in_array($value, LOCKSTEP_SYNC_MODES, true) ? $value : "";
    }
    $least = $name == "lockstep_kernel_ms" ? 0.001 : 0;
    return is_numeric($value) && $value >= $least && $value <= 1000 ? (string)(float)$value : "";
}

function project_specific_prefs_parse($prefs_xml) {
    $prefs = own_prefs_parse($prefs_xml);
    foreach (LOCKSTEP_PREFS as $name => $title) {
        $value = preg_match("#<$name>(.*?)</$name>#", (string)$prefs_xml, $found) ? $found[1] : "";
        $prefs->$name = lockstep_clean_pref($name, $value);
    }
    return $prefs;
}

function project_specific_prefs_parse_form(&$error) {
    $xml = own_prefs_parse_form($error);
    foreach (LOCKSTEP_PREFS as $name => $title) {
        $xml .= "<$name>".lockstep_clean_pref($name, $_GET[$name] ?? "")."</$name>\n";
    }
    return $xml;
}

function lockstep_field($name, $value) {
    if ($name != "lockstep_sync") {
        $least = $name == "lockstep_kernel_ms" ? 0.001 : 0;
        return "<input type=number name=$name min=$least max=1000 step=any value='$value' "
            ."placeholder=default>";
    }
    $options = "<option value=''>default</option>";
    foreach (LOCKSTEP_SYNC_MODES as $mode) {
        $options .= "<option".($mode == $value ? " selected" : "").">$mode</option>";
    }
    return "<select class='form-control input-sm' name=$name>$options</select>";
}

function project_specific_prefs_edit($prefs, $error = false) {
    own_prefs_edit($prefs, $error);
    foreach (LOCKSTEP_PREFS as $name => $title) {
        row2($title, lockstep_field($name, $prefs->$name));
    }
}

function project_specific_prefs_show($prefs, $columns = false) {
    own_prefs_show($prefs, $columns);
    foreach (LOCKSTEP_PREFS as $name => $title) {
        if ($columns) {
            row_defs($title, $name, "", "", $prefs);
        } else {
            row2($title, $prefs->$name === "" ? "default" : $prefs->$name);
        }
    }
}
