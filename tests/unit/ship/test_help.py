import pytest


@pytest.mark.parametrize("group", [(), ("host",), ("cache",)])
def test_no_summary_is_cut_short_at_80_columns(cli, monkeypatch, group):
    monkeypatch.setenv("COLUMNS", "80")
    summaries = cli(*group, "--help").stdout.partition("Commands:\n")[2].splitlines()
    assert summaries
    assert [line for line in summaries if line.endswith("...")] == []
