"""What the sentences, tables and plots of notebook 03 say of small stored runs."""

import json

import pytest

import gpu_study as gs

KIB, MIB, GIB = 2**10, 2**20, 2**30


def stored(folder, study, records):
    lines = [json.dumps(record | {"round": round}) for record in records for round in range(3)]
    (folder / f"{study}.jsonl").write_text("\n".join(lines) + "\n")
    return gs.load(folder)


def case(transport, mode, dtype, size, rate, host=None, copy=3000, clocks=2):
    """A record with these GB/s, or with the status that `rate` names."""
    axes = {"case": {"transport": transport, "mode": mode, "dtype": dtype, "size": size}}
    if isinstance(rate, str):
        return axes | {"status": rate, "detail": "made up"}

    def samples(own, copys):
        rates = {"case": own} if transport == "buffer" else {"case": own, "copy": copys}
        return {part: [2e-9 * size / one] for part, one in rates.items()}

    record = axes | {"status": "ok", "facts": {"bytes_moved": 2 * size}}
    record["samples"] = samples(host or rate, host or copy)
    return record | {"device_samples": samples(rate, copy)} if clocks == 2 else record


CARD = [
    case("portable", "item", "int", 4 * KIB, 3.0, host=1.3, copy=4),
    case("portable", "item", "int", MIB, 240, host=180, copy=900),
    case("portable", "item", "int", GIB, 300),
    case("portable", "item", "int4", GIB, 1000),
    case("portable", "bulk", "int", GIB, 2700),
    case("portable", "bulk", "int4", GIB, 2940, host=2900),
    case("unordered", "item", "int", GIB, 1500),
    case("unordered", "item", "int4", GIB, 900),
    case("native", "item", "int", GIB, "skipped"),
    case("buffer", None, "int", 4 * KIB, 4.096, host=1.024),
    case("buffer", None, "int", 16 * MIB, 4000),
    case("buffer", None, "int", GIB, 3000),
]


@pytest.fixture
def card(copy):
    return stored(copy, "pipes", CARD)


def test_the_headline_is_one_measured_case_on_both_clocks(card):
    assert gs.findings.pipes(card) == (
        "In bulk mode, the portable pipe moves 1 GiB of int4 at 2,940 GB/s by the device's clock "
        "(2,900 by the host's), 98% of a plain copy."
    )


def test_a_run_without_the_devices_clock_is_read_by_the_hosts(copy):
    old = [{key: one[key] for key in one.keys() - {"device_samples"}} for one in CARD]
    run = stored(copy, "pipes", old)
    assert "int4 at 2,900 GB/s by the host's clock," in gs.findings.pipes(run)
    assert gs.findings.pipe_host_rates(run) is None
    assert "host" not in repr(gs.findings.regimes(run))


def test_a_case_that_lacks_the_devices_clock_is_not_held_against_those_that_have_it(copy, card):
    run = stored(copy, "pipes", [*CARD, case("portable", "bulk", "int16", GIB, 3500, clocks=1)])
    assert gs.findings.pipes(run) == gs.findings.pipes(card)
    assert list(gs.findings.pipe_rates(run).frame.int16.dropna()) == ["host only"]
    assert list(gs.findings.pipe_host_rates(run).frame.int16.dropna()) == ["3,500 (3,500 to 3,500)"]


def test_a_mode_that_failed_somewhere_wins_no_headline(copy):
    run = stored(copy, "pipes", [*CARD, case("portable", "bulk", "int16", MIB, "wrong")])
    headline = gs.findings.pipes(run)
    assert headline.startswith("In item mode, the unordered pipe moves 1 GiB of int at 1,500 GB/s")
    assert "wrong in 1 case" in headline


def test_with_every_pipe_wrong_the_copy_is_not_taken_for_one(copy):
    records = [case("portable", "item", "int", GIB, "wrong"), CARD[-1]]
    headline = gs.findings.pipes(stored(copy, "pipes", records))
    assert headline.startswith("A plain copy moves 1 GiB at 3,000 GB/s")
    assert "wrong in 1 case" in headline


def test_the_cost_of_order_calls_a_loss_a_loss(card):
    assert gs.findings.cost_of_order(card) == (
        "In item mode, the unordered pipe moves 1 GiB of int at 1,500 GB/s and the ordered one at "
        "300, by the device's clock: 5.00×. It is 0.90× (a loss) for int4."
    )


def test_sharing_is_held_against_single_packets_of_the_same_type_and_size(card):
    assert gs.findings.reservations(card).endswith("Relative to that: bulk 9.00×.")


def test_the_native_pipe_is_compared_at_its_best_and_its_worst(copy, card):
    assert gs.findings.native(card) is None
    natives = [case("native", "item", "int4", GIB, 2000), case("native", "bulk", "int", GIB, 900)]
    assert gs.findings.native(stored(copy, "pipes", CARD + natives)).endswith(
        "ranges from 0.50× (a loss) for int4 in item mode to 3.00× for int in bulk mode."
    )


def test_the_copys_curve_is_read_from_both_clocks(card):
    assert gs.findings.limits(card) == (
        "A plain copy of 4 KiB takes 2.00 µs by the device's clock, and 8.00 µs by the host's. Its "
        "rate peaks at 4,000 GB/s, at 16 MiB, and falls to 3,000 GB/s at 1 GiB, as the data "
        "outgrows the cache."
    )


def test_regimes_are_read_from_both_clocks(card):
    table = gs.findings.regimes(card).frame.set_index(["pipe", "mode"])
    assert table.loc[("portable", "item"), "int"] == "launch, atomics from 1 MiB; host up to 1 MiB"
    assert table.loc[("portable", "bulk"), "int"] == "memory"


def test_data_that_fits_the_cache_is_not_said_to_show_the_memory(copy):
    record = case("portable", "bulk", "int", 64 * MIB, 2900)
    record["facts"]["last_cache"] = 256 * MIB
    assert gs.findings.regimes(stored(copy, "pipes", [record])).frame["int"].item() == "bandwidth"


def test_every_rate_is_in_a_table_with_its_interval_and_a_failure_with_its_status(copy):
    run = stored(copy, "pipes", [*CARD, case("portable", "item", "int4", MIB, "wrong")])
    where = ["transport", "mode", "size"]
    device, host, short = (
        reading(run).frame.set_index(where)
        for reading in (
            gs.findings.pipe_rates,
            gs.findings.pipe_host_rates,
            gs.findings.pipes_table,
        )
    )
    assert list(device.loc[("portable", "item", "1 MiB")]) == ["240 (240 to 240)", "wrong"]
    assert host.loc[("portable", "item", "1 MiB"), "int"] == "180 (180 to 180)"
    assert device.notna().sum().sum() == len(CARD)  # the failure, and not the skipped transport
    assert set(short.index.get_level_values("size")) == {"1 GiB"}


def lines_of(plot, title):
    axes = next(axes for axes in plot.axes if axes.get_title() == title)
    return [(line.get_label(), list(line.get_ydata())) for line in axes.lines]


def test_the_plot_draws_the_devices_rates_with_the_hosts_beside_them(card):
    (label, device), (_, host), *_ = lines_of(gs.plot.bandwidth(card), "portable, int")
    assert (label, device) == ("item", pytest.approx([3, 240, 300]))
    assert host == pytest.approx([1.3, 180, 300])
    assert dict(lines_of(gs.plot.bandwidth(card), "unordered, int"))["item"] == pytest.approx(
        [1500]
    )


def test_the_plots_of_ratios_draw_the_ratios(card):
    assert dict(lines_of(gs.plot.unordered_against_ordered(card), "int"))["item"] == pytest.approx(
        [5]
    )
    first_panel = gs.plot.share_of_copy(card).axes[0]
    assert [text.get_text() for text in first_panel.texts] == ["75", "27", "10", "90", "50"]


def stream(capacity, seconds, size=GIB):
    axes = {"case": {"capacity": capacity, "size": size}}
    if isinstance(seconds, str):
        return axes | {"status": seconds, "detail": "made up"}
    samples = {"case": [seconds], "sequence": [3.0], "copy": [1.5]}
    return axes | {"status": "ok", "samples": samples, "facts": {"bytes_moved": 2 * size}}


@pytest.mark.parametrize(
    ("seconds", "ending"),
    [
        (2.0, "1.50× as fast as one after the other, of a possible 2.00×."),
        (3.0, "That is no clear difference."),
        (4.0, "That is a loss: run them in turn."),
    ],
)
def test_streaming_is_called_a_gain_or_a_loss_as_it_is(copy, seconds, ending):
    run = stored(copy, "streaming", [stream(MIB, 6.0), stream(16 * MIB, seconds)])
    assert "through a pipe of 16 MiB" in gs.findings.streaming(run)
    assert gs.findings.streaming(run).endswith(ending)
    assert list(gs.plot.streaming(run).axes[0].lines[0].get_ydata()) == [0.5, 3 / seconds]


def test_a_capacity_that_stalled_at_some_size_is_not_recommended(copy):
    records = [stream(MIB, 2.5), stream(16 * MIB, 2.0), stream(16 * MIB, "wrong", size=256 * MIB)]
    assert "through a pipe of 1 MiB" in gs.findings.streaming(stored(copy, "streaming", records))
