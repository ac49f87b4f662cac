"""The db commands, and the db's file under faults."""

import gzip
import json
import os
import resource
import signal
import subprocess
import tarfile

import pytest

LATER = '{"format": 2, "winner": "of a later release"}'


def lines(path):
    return set(path.read_text().splitlines())


def assert_plans_get(profiler, record):
    assert profiler.row("bench", record["problem"], "--rounds", "1")["source"] == "db"


@pytest.fixture
def old(profiler, records):
    """Fills the db."""
    made = records(50)
    profiler.write("db.jsonl", made)
    return made


@pytest.fixture
def unprivileged():
    """A wrapper under which permissions hold for root too."""
    if os.geteuid() != 0:
        return ()
    wrapper = ("setpriv", "--inh-caps=-dac_override", "--bounding-set=-dac_override")
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode != 0:
        pytest.skip("root cannot give up its right to write everywhere")
    return wrapper


def test_show_prints_the_records(profiler, records):
    assert profiler.run("db", "show").stdout == f"0 record(s) in {profiler.db}\n"
    (record,) = records(1)
    profiler.write("db.jsonl", [record])
    assert profiler.row("db", "show") == record
    for form in ([], ["--csv"]):
        assert "max_pool 1x1x9x9 k3 s3" in profiler.run("db", "show", *form).stdout


def test_the_default_db_is_in_the_cache_folder(profiler, pools):
    env = {"CONVOPS_DB": "", "XDG_CACHE_HOME": "", "HOME": str(profiler.folder)}
    profiler.run("tune", *pools(1), env=env)
    assert len(lines(profiler.folder / ".cache/convops/tuning.jsonl")) == 1
    for none in (env | {"HOME": ""}, {"CONVOPS_DB": "/dev/null"}):
        assert "nothing will be stored" in profiler.run("tune", *pools(1), env=none).stderr
        assert "there is no db file" in profiler.refusal("db", "show", env=none)


def test_merge_keeps_the_faster_of_two(profiler, records):
    a, b, c = records(3)
    profiler.write("db.jsonl", [a | {"ms": 2}, b | {"ms": 2}])
    profiler.write("one", [a | {"ms": 1}, b | {"ms": 3}])
    profiler.write("two", f"\ufeff{json.dumps(c | {'ms': 4})}\r\n{LATER}\r\n{json.dumps(a)[:50]}")
    result = profiler.run("db", "merge", "one", "two", "db.jsonl", "--csv")
    assert result.stdout.split() == ["file,changed", "one,1", "two,1", "db.jsonl,0"]
    assert "two has 2 line(s) that this version does not understand" in result.stderr
    kept = [a | {"ms": 1}, b | {"ms": 2}, c | {"ms": 4}]
    assert lines(profiler.db) == {LATER, *map(json.dumps, kept)}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [("absent", "does not exist"), ("problems", "no tuning record"), (".", "file")],
)
def test_merge_of_a_bad_file_changes_nothing(profiler, records, conv, bad, cause):
    profiler.write("good", records(1))
    profiler.write("problems", [conv])
    assert cause in profiler.refusal("db", "merge", "good", bad)


@pytest.mark.parametrize("kind", ["gzip", "tar", "csv", "problems"])
def test_a_file_that_is_not_a_db_is_refused_untouched(profiler, records, pools, kind):
    real = profiler.folder / profiler.write("real", records(3))
    if kind == "tar":
        with tarfile.open(profiler.db, "w") as archive:
            archive.add(real)
    else:
        texts = {
            "gzip": gzip.compress(real.read_bytes()),
            "csv": "a,b\n1,2\n",
            "problems": pools(2),
        }
        profiler.write("db.jsonl", texts[kind])
    for command in (("tune", *pools(2), "--csv"), ("db", "merge", "real")):
        assert "db.jsonl is not a tuning db, so it is left" in profiler.refusal(*command)
    assert list(profiler.folder.glob("db.jsonl.*")) == []
    assert "is not a tuning db" in profiler.run("bench", *pools(1)).stderr


def test_prune_removes_only_this_devices_stale_records(profiler, records):
    good, gone, refusing, elsewhere = records(4)
    gone["instance"] = elsewhere["instance"] = "cpu.gone"
    refusing["problem"]["dtype"] = "f16"
    elsewhere["device"] = "Another processor"
    profiler.write("db.jsonl", [good, gone, refusing, elsewhere, json.loads(LATER)])
    assert profiler.row("bench", gone["problem"])["source"] == "model"
    assert profiler.row("db", "prune")["removed"] == 2
    assert lines(profiler.db) == {LATER, json.dumps(good), json.dumps(elsewhere)}


def test_sixteen_processes_lose_no_record(profiler, pools, old):
    before = lines(profiler.db)
    processes = [profiler.start("tune", *pools(3, 3 * i), "--threads", "1") for i in range(16)]
    for process in processes:
        assert process.communicate()[1] == b""
        assert process.returncode == 0
    assert lines(profiler.db) > before
    assert len(profiler.rows("db", "show")) == len(old) + 16 * 3


def test_kill_9_during_a_write_leaves_the_records_whole(profiler, pools, records):
    many = records(3000)
    profiler.write("db.jsonl", many)
    before = lines(profiler.db)
    draft = profiler.folder / "db.jsonl.new"
    with profiler.start("tune", *pools(500), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if draft.exists():
                process.send_signal(signal.SIGSTOP)
                os.waitpid(process.pid, os.WUNTRACED)
                if draft.exists():
                    process.kill()
                    break
                process.send_signal(signal.SIGCONT)
    assert process.returncode == -signal.SIGKILL
    assert draft.exists()
    assert lines(profiler.db) >= before
    assert_plans_get(profiler, many[-1])

    profiler.run("tune", *pools(1))  # the dead writer holds no lock
    assert not draft.exists()


@pytest.mark.parametrize("killed", [False, True])
def test_a_write_that_stops_halfway_leaves_the_file_as_it_was(profiler, pools, old, killed):
    before = profiler.db.read_bytes()

    def set_quota():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)

    status = -signal.SIGXFSZ if killed else 1
    result = profiler.run("tune", *pools(2), preexec_fn=set_quota, status=status)
    assert killed or "File too large" in result.stderr
    assert profiler.db.read_bytes() == before
    assert_plans_get(profiler, old[-1])


def test_a_full_disk_leaves_the_file_as_it_was(profiler, pools, old):
    (profiler.folder / "disk").mkdir()
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c")
    mount = "mount -t tmpfs -o size=64k none disk"
    if subprocess.run([*private, mount], cwd=profiler.folder, capture_output=True).returncode != 0:
        pytest.skip("this system does not let a process mount a small disk of its own")
    script = f"""{mount} && cp db.jsonl disk && ! cat /dev/zero >disk/filler 2>/dev/null || exit 9
                 "$0" "$@"; status=$?; cp -r disk after; exit $status"""
    result = profiler.run(
        "tune", *pools(2), "--db", "disk/db.jsonl", wrapper=(*private, script), status=1
    )
    assert "No space left on device" in result.stderr
    assert (profiler.folder / "after/db.jsonl").read_bytes() == profiler.db.read_bytes()
    assert not (profiler.folder / "after/db.jsonl.new").exists()


@pytest.mark.parametrize("locked", [".", "db.jsonl"])
def test_a_read_only_db_still_serves_plans(profiler, pools, old, unprivileged, locked):
    before = profiler.db.read_bytes()
    (profiler.folder / locked).chmod(0o555)
    result = profiler.run("tune", *pools(2), "--json", wrapper=unprivileged, status=1)
    assert "Permission denied" in result.stderr
    assert "instance" in json.loads(result.stdout)  # the one winner is shown, and no more are lost
    assert profiler.db.read_bytes() == before
    assert profiler.row("bench", old[0]["problem"], wrapper=unprivileged)["source"] == "db"


def test_a_shared_db_keeps_its_link_and_mode(profiler, pools, old, unprivileged):
    profiler.db.chmod(0o660)
    (profiler.folder / "db.jsonl.lock").touch(0o444)  # as another user leaves it
    (profiler.folder / "link").symlink_to("db.jsonl")
    profiler.run("tune", *pools(1), "--db", "link", wrapper=unprivileged)
    assert len(lines(profiler.db)) == len(old) + 1
    assert profiler.db.stat().st_mode & 0o777 == 0o660


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: line[:100],
        lambda line: line.replace('"format": 1', '"format": 2'),
        lambda line: line.replace('"threads"', '"clusters": 2, "threads"'),
        lambda line: line.replace('"ms": ', '"ms": -'),
        lambda line: line.replace('"alignment": 16', '"alignment": 1e300'),
        lambda line: "\0" * len(line),
        lambda line: line[:-1] + ', "note": ' + "[" * 100_000,
    ],
    ids=["truncated", "newer format", "newer option", "time", "range", "zeroed", "nested"],
)
def test_a_line_that_is_not_understood_is_skipped_and_kept(profiler, pools, records, spoil):
    whole, last = records(2)
    profiler.write("db.jsonl", json.dumps(whole) + "\n" + spoil(json.dumps(last)))
    before = lines(profiler.db)
    assert_plans_get(profiler, whole)
    assert profiler.row("bench", last["problem"])["source"] == "model"
    assert "skipped 1 line(s)" in profiler.run("tune", *pools(1)).stderr
    assert lines(profiler.db) > before
    assert len(profiler.rows("db", "show")) == 2
