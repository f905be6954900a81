from vitdemo.data.samples import CIFAR10

CAT = CIFAR10 / "cat/00.png"
MODEL = ("--model", "cifar10-vit")


def test_the_command_writes_a_png_that_classify_reads_as_the_target(vitdemo, tmp_path):
    out = tmp_path / "fooled.png"
    flags = ("--target", "truck", "--epsilon", "8/255", "--out", out, "--json")
    facts = vitdemo("fool", CAT, *MODEL, *flags).json
    assert (facts["answer"], facts["succeeded"], facts["epsilon"]) == ("truck", True, 8)
    assert facts["record"]["target"] == "truck"
    assert "pixels" not in facts
    classified = vitdemo("classify", out, *MODEL, "--json").json
    assert classified["images"][0]["top"][0]["label"] == "truck"


def test_a_patch_is_a_row_and_a_column(vitdemo):
    ran = vitdemo("fool", CIFAR10 / "ship/02.png", *MODEL, "--patch", "3,4")
    assert "in patch (3, 4)" in ran.out
    assert 'in place of "ship"' in ran.out
    assert vitdemo("fool", CAT, *MODEL, "--patch", "3").refused("--patch", "a row and a column")
