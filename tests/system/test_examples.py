"""Each example gives its known answer, and one and the same file for ever and everywhere."""
import hashlib

import numpy as np
import pytest
import scipy.stats

from agreement import compiles_slowly, differences, is_gpu, variant_options
from evaluator import evaluate
from evaluator.draws import Draw
from support import CPU, EXAMPLES, ROOT, device_options, load_outputs, lockstep

NAMES = sorted(path.stem for path in EXAMPLES.glob("*.wu"))

# For the evaluator, and for each variant on a CPU, where the plainest kernels are slow.
SMALLER = {"blocks": ["size=40"], "even_odd": ["n=10000"], "integer_product": ["n=150"],
           "ising": ["warmup=2", "sweeps=5"], "matrix_add": ["n=200"],
           "max_t": ["voxels=300", "flips=30"], "purification": ["L=4"], "wigner": ["n=50"],
           "purification_fixed": ["L=4", "rounds=20", "samples=2"],
           "bootstrap": ["resamples=50", "samples=3"], "pendulum": ["steps=5", "samples=3"],
           "rank_test": ["samples=40"], "soliton": ["n=32", "steps=3", "samples=2"],
           "spacings": ["n=12", "samples=2"], "wieferich": ["samples=2"]}


def run_example(name, result, *options, settings=()):
    lockstep("run", EXAMPLES / f"{name}.wu", "-o", result, *options,
             *(word for setting in settings for word in ("--set", setting)))
    return result


def is_slow(name, device, options):
    """OpenCL on a CPU also takes long over the examples that sort or use the library."""
    uses_library = name in ("bootstrap", "pendulum", "rank_test", "soliton", "spacings")
    return not is_gpu(device) and (options or uses_library and compiles_slowly(device))


def variants_for(name, device):
    text = (EXAMPLES / f"{name}.wu").read_text()
    return variant_options(device, ["i64"]) if "fixed_product(" in text else \
        variant_options(device) if "@" in text else [[]]


@pytest.fixture(scope="module")
def on_cpu(tmp_path_factory):
    """The path of an example's result from the CPU, made once."""
    folder = tmp_path_factory.mktemp("examples")

    def result(name, *settings):
        path = folder / f"{name}{hash(settings)}.npz"
        return path if path.exists() else run_example(name, path, *CPU, settings=settings)
    return result


@pytest.fixture
def answer(on_cpu):
    return lambda *example: load_outputs(on_cpu(*example))


def test_wigner_gives_the_catalan_numbers(answer):
    assert answer("wigner")["catalan"].mean(axis=0) == pytest.approx([1, 2, 5, 14], rel=0.02)


def test_blocks_tile_the_identity(answer):
    outputs = answer("blocks")
    whole = outputs["block"].reshape(4, 4, 256, 256).swapaxes(1, 2).reshape(1024, 1024)
    assert abs(whole - np.eye(1024)).max() == outputs["error"].max() < 5e-6


def test_even_and_odd_sums(answer):
    assert answer("even_odd") == {"even": 1000001000000, "odd": 1000000000000}


def test_image_flip(answer):
    image, outputs = np.loadtxt(EXAMPLES / "letter_f.csv", delimiter=","), answer("image_flip")
    assert np.array_equal(outputs["mirrored"], image[:, ::-1])
    assert np.array_equal(outputs["upside_down"], image[::-1])
    assert outputs["changed"] == 0


def test_integer_product(answer):
    k, outputs = np.arange(1000), answer("integer_product")
    assert outputs["corner"].tolist() == [[(i + k) @ (k - j) for j in (0, 1)] for i in (0, 1)]
    assert outputs["wrong"] == 0


def test_ising_matches_onsager_and_yang(answer):
    outputs = answer("ising")
    assert outputs["energy"].mean() == pytest.approx(-1.7456, abs=0.006)
    assert outputs["magnetisation"].mean() == pytest.approx((1 - np.sinh(1)**-4)**0.125, abs=0.004)


def test_matrix_add(answer):
    assert answer("matrix_add") == {"total": 2000**2 * 1999}


def test_max_t_finds_the_effects_and_holds_its_level(answer):
    outputs = answer("max_t")
    p_values = outputs["p_values"].mean(axis=0).ravel()
    assert p_values[:4].max() < 0.01 and p_values[4:].min() > 0.9
    assert outputs["false_alarms"].mean() == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize("name", ["purification", "purification_fixed"])
def test_purification_matches_the_eigenvalues(name, answer):
    outputs = answer(name)
    step = np.roll(np.eye(16), 1, axis=1)
    hops = np.kron(np.eye(16), step + step.T) + np.kron(step + step.T, np.eye(16))
    for trial, energy in enumerate(outputs["energy"]):
        sites = 2 * (Draw(1958, trial + 1, 0).uniform(256, np.float64) - 0.5)
        levels = np.linalg.eigvalsh(np.diag(sites) - hops)
        assert energy == pytest.approx(levels[:128].sum() / 256, abs=1e-10)
    assert outputs["filling"] == pytest.approx([0.5] * 4, abs=1e-10)


def test_triangles_of_the_paley_graph_and_of_a_users_graph(answer, tmp_path):
    assert answer("triangles") == {"edges": 39, "triangles": 26}
    arcs = [f"{i} {j} -0.5" for i in range(1, 7) for j in range(i, 7)]  # K6, one way, with loops
    graph = tmp_path / "k6.mtx"
    graph.write_text("\n".join(["%%MatrixMarket matrix coordinate real general", "6 6 21", *arcs]))
    assert answer("triangles", f"file={graph}") == {"edges": 15, "triangles": 20}


def test_spacings_show_level_repulsion(answer):
    outputs = answer("spacings")
    assert outputs["ratio"].mean() == pytest.approx(0.5307, abs=0.005)
    counts = outputs["counts"].sum(axis=0).ravel()
    assert counts.sum() == 30 * 1000 and counts[0] < counts[5] / 3


def test_bootstrap_intervals_cover_the_median(answer):
    assert answer("bootstrap")["covers"].mean() == pytest.approx(0.95, abs=0.03)


def test_rank_test_gives_the_exact_p_value(answer):
    exact = scipy.stats.mannwhitneyu(np.arange(20) + 3.5, np.arange(20), alternative="greater",
                                     method="exact").pvalue
    assert answer("rank_test")["as_large"].mean() == pytest.approx(exact, abs=0.0006)


def test_pendulums_return_with_an_error_of_the_fourth_order(answer):
    coarse, fine = (answer("pendulum", f"steps={n}")["miss"] for n in (200, 400))
    assert coarse.max() < 1e-5 and np.median(coarse / fine) == pytest.approx(16, rel=0.1)


def test_solitons_keep_their_shape_to_the_first_order(answer):
    coarse, fine = (answer("soliton", *each)["miss"] for each in ([], ["steps=800", "dt=0.0025"]))
    assert coarse.max() < 0.003 and coarse / fine == pytest.approx(2, rel=0.1)


def test_pagerank_of_a_tree(answer):
    heights = 4 - np.log2(np.arange(1, 32)).astype(int)
    want = 1.7 ** (heights + 1) - 1
    assert answer("pagerank")["ranks"].ravel() == pytest.approx(want / want.sum(), rel=1e-6)


def test_wieferich_primes(answer):
    found = answer("wieferich")["found"]
    assert found[found > 0].tolist() == [1093, 3511]


@pytest.mark.parametrize("name", SMALLER)
def test_example_equals_the_evaluator(name, answer):
    params = dict(setting.split("=") for setting in SMALLER[name])
    want = evaluate((EXAMPLES / f"{name}.wu").read_text(), params)
    assert differences(answer(name, *SMALLER[name]), want) == []


@pytest.mark.parametrize("name", NAMES)
def test_golden_digest(name, on_cpu):
    """Only a change to an example's statements may change its line in the stored file."""
    line = f"{hashlib.sha256(on_cpu(name).read_bytes()).hexdigest()}  {name}.npz"
    assert line in (ROOT / "tests" / "stored" / "examples.sha256").read_text().splitlines()


@pytest.mark.parametrize("name", NAMES)
def test_same_file_on_every_device_with_every_variant(name, device, on_cpu, tmp_path):
    for options in variants_for(name, device):
        settings = SMALLER.get(name, []) if is_slow(name, device, options) else []
        want = on_cpu(name, *settings)
        got = run_example(name, tmp_path / "result.npz", *device, *options, settings=settings)
        assert differences(load_outputs(got), load_outputs(want)) == [], options
        assert got.read_bytes() == want.read_bytes(), options
        got.unlink()


@pytest.mark.parametrize("name", NAMES)
def test_same_file_from_the_cuda_code_for_older_cards(name, on_cpu, tmp_path, monkeypatch):
    """The embedded PTX is that of the oldest target that can run each kernel."""
    device = device_options("cuda") or pytest.skip("no cuda device here")
    ways = variants_for(name, device)
    monkeypatch.setenv("CUDA_FORCE_PTX_JIT", "1")
    for options in ways:
        got = run_example(name, tmp_path / "result.npz", *device, *options)
        assert got.read_bytes() == on_cpu(name).read_bytes(), options
