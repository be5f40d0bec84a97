from tests.faults import chaos


def test_a_short_run_of_kills_freezes_and_restarts_loses_and_repeats_nothing(tmp_path):
    figures = chaos.run(tmp_path, refunds=100, restart_every=(5, 10), least_seconds=8)

    assert {name: figures[name] for name in chaos.MUST_BE_ZERO if figures[name]} == {}
    assert figures["refunds at the provider"] == 100
    assert min(figures["kills"], figures["freezes"], figures["database restarts"]) > 0
    assert figures["were unknown"] > 0
