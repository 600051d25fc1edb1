from support.weir import ROOT, succeed


def test_the_manual_lists_the_importers_operators():
    catalog = succeed("operators")
    assert "`Conv`" in catalog and "`CONV_2D`" in catalog
    assert f"\n\n{catalog}\n" in (ROOT / "docs" / "operators.md").read_text(), "run scripts/update-operators"
