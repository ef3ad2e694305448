"""What is known of a device, with or without its driver at hand."""

from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class DeviceInfo:
    """What a driver says of a device. Sizes are bytes."""

    name: str
    platform: str
    vendor: str
    type: str
    driver: str
    opencl: str
    position: int  # among its platform's devices: tells identical cards apart
    pci: str
    vendor_id: int
    compute_units: int
    clock_mhz: int
    memory: int
    max_allocation: int
    cache: int
    local_memory: int
    max_group_size: int
    max_item_sizes: list[int]
    sub_group_sizes: list[int]
    unified_memory: bool
    fp64: bool
    out_of_order: bool
    native_pipes: bool
    sub_groups: bool
    command_buffers: bool
    compute_engines: int
    copy_engines: int
    tree: list[str]
    loader_env: dict[str, str] = field(default_factory=dict)  # loads this driver alone

    @property
    def is_cpu(self) -> bool:
        return self.type == "cpu"

    @property
    def is_nvidia(self) -> bool:
        return self.platform.startswith("NVIDIA")

    @property
    def identity(self) -> tuple[str, str, str, int]:
        return self.platform, self.driver, self.name, self.position

    def public(self) -> dict[str, object]:
        return {key: value for key, value in asdict(self).items() if key != "loader_env"}
