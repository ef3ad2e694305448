from types import SimpleNamespace

import pytest

from gpu_study.opencl import vendors

AMD, OTHER = "0x1002\n", "0x15b3\n"


@pytest.mark.parametrize(
    ("listed", "address"),
    [
        ({}, "0000:02:00.0"),
        ({"0000:02:00.0": OTHER, "0003:02:00.0": AMD, "0003:03:00.0": AMD}, "0003:02:00.0"),
        ({"0000:02:00.0": AMD, "0001:02:00.0": AMD}, ""),  # as on a node of MI300As
    ],
)
def test_no_two_rocm_cards_get_one_address(tmp_path, monkeypatch, listed, address):
    for name, vendor in listed.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "vendor").write_text(vendor)
    monkeypatch.setattr(vendors, "PCI_DEVICES", tmp_path)
    topology = vendors.Rocm.TOPOLOGY_RECORD.pack(1, 2, 0, 0)
    monkeypatch.setattr(vendors, "device_query", lambda *_: topology)
    assert vendors.Rocm(SimpleNamespace(extensions="")).pci() == address


def test_an_intel_card_that_reports_no_cache_gets_a_bound(monkeypatch):
    monkeypatch.setattr(vendors, "device_query", lambda *_: b"")
    flex_170 = SimpleNamespace(extensions="", global_mem_cache_size=0, global_mem_size=2**34)
    assert vendors.IntelGpu(flex_170).last_cache() >= 16 * 2**20
