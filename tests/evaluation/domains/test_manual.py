from tests.docs.manual import find_block, runs_blocks

PAGE = "docs/packs.md"


def write_files(directory):
    (directory / "trace.json").write_text(find_block(PAGE, '{"messages"').text)
    (directory / "shop.yaml").write_text(find_block(PAGE, "name: shop").text)


@runs_blocks(PAGE, '{"messages"', "name: shop", "from pathlib", "Step 5")
def test_the_first_rule_of_the_manual_works_with_no_server(tmp_path, monkeypatch, capsys):
    write_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(find_block(PAGE, "from pathlib").text, {})
    assert capsys.readouterr().out == find_block(PAGE, "Step 5").text
