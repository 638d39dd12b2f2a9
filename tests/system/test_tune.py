"""`lockstep tune`."""
import json

from support import CPU, find_device, lockstep


def tune(cache, *options, code=0):
    return lockstep("tune", *options, env={"LOCKSTEP_CACHE": str(cache)}, code=code)


def test_every_variant_is_timed_and_the_fastest_remembered(tmp_path, device):
    report = json.loads(tune(tmp_path, "--json", "--type", "i64", *device).stdout)
    tuning = report["types"]["i64"]
    speeds = {name: score["flops_per_second"] for name, score in tuning["variants"].items()}
    assert len(speeds) > 1 and min(speeds.values()) > 0
    assert tuning["best"] == max(speeds, key=speeds.get)
    [remembered] = tmp_path.glob("tuning-*")
    assert remembered.read_bytes().startswith(tuning["best"].encode())


def test_the_table_names_every_variant_and_one_best(tmp_path):
    table = tune(tmp_path, "--type", "f32", *CPU).stdout
    assert all(name in table for name in find_device("cpu")["variants"]["f32"])
    assert table.count("best") == 1


def test_a_cache_that_cannot_be_written_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    assert "file" in tune(tmp_path / "file" / "cache", "--type", "f32", *CPU, code=1).stderr


def test_an_unknown_type_is_refused(tmp_path):
    assert "f32, f64, i32 and i64" in tune(tmp_path, "--type", "f16", code=2).stderr
